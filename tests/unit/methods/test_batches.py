"""The input pipeline: torchvision's augmentation, and the same pixels however they are prepared."""

import multiprocessing
import os
from dataclasses import dataclass
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import InterpolationMode, RandAugment, RandomResizedCrop
from torchvision.transforms.autoaugment import _apply_op
from torchvision.transforms.functional import resized_crop

from methods import hardware
from methods.data import loaders, store
from methods.data.augment import OPERATIONS, Augment, crop_box
from methods.data.batches import AugmentedImages, StepBatches
from methods.data.images import ImageFile
from methods.encoders import load_encoder
from methods.learners import encode
from methods.seeds import random_for, stable_seed
from methods.settings import Augmentation, EncoderSettings
from methods.workspace import Workspace, working_in


def noise(number, height=40, width=56):
    return random_for(number).integers(256, size=(height, width, 3), dtype=np.uint8)


@dataclass(frozen=True)
class Logged:
    """Notes in a file which process has opened it."""

    number: int
    log: str

    def open(self):
        with open(self.log, "a") as file:  # noqa: PTH123
            print(self.number, os.getpid(), file=file)
        return Image.fromarray(noise(self.number))


@pytest.fixture
def pictures(tmp_path):
    return [Logged(number, str(tmp_path / "log")) for number in range(6)]


def opened(pictures):
    """The number and the process of each opening so far."""
    return np.loadtxt(pictures[0].log, int, ndmin=2).T.tolist()


def indices_at(step):
    return random_for(step).integers(6, size=8).tolist()


def step_batches(pictures, rows=range(8)):
    images = AugmentedImages(pictures, Augment(Augmentation(), 24))
    return StepBatches(images, indices_at, name="test", seed=0, steps=9, rows=rows)


@pytest.mark.parametrize("magnitude", [4, 9, 30])
@pytest.mark.parametrize("sign", [1, -1])
def test_randaugments_operations_are_torchvisions(magnitude, sign, birds):
    image = birds.pictures[0].open()
    space = RandAugment()._augmentation_space(31, image.size)
    assert list(space) == list(OPERATIONS)
    for name, (levels, signed) in space.items():
        level = float(levels[magnitude]) * (sign if signed else 1) if levels.ndim else 0
        theirs = _apply_op(image, name, level, InterpolationMode.BILINEAR, None)
        ours = OPERATIONS[name](image, sign * magnitude / 30)
        # Its levels are float32, which can tip a pixel over the image's edge.
        assert (np.abs(np.asarray(ours, int) - np.asarray(theirs)) > 1).mean() < 0.005, name


@pytest.mark.parametrize("name", ["ShearX", "ShearY", "Rotate"])
@pytest.mark.parametrize(("magnitude", "sign"), [(9, 1), (9, -1), (30, 1)])
def test_a_large_image_is_warped_as_torchvision_warps_a_tensor(name, magnitude, sign):
    source = noise(0, 150, 224)
    level = sign * float(RandAugment()._augmentation_space(31, (150, 224))[name][0][magnitude])
    planes = torch.from_numpy(source).permute(2, 0, 1)
    theirs = _apply_op(planes, name, level, InterpolationMode.BILINEAR, None).permute(1, 2, 0)
    ours = OPERATIONS[name](Image.fromarray(source), sign * magnitude / 30)
    # Older releases of OpenCV round a position to a 32nd of a pixel, which shows on noise.
    assert np.abs(np.asarray(ours, int) - theirs.numpy()).mean() < 1.5


@pytest.mark.parametrize("size", [(64, 64), (200, 120), (30, 400)])
def test_crops_are_distributed_as_torchvisions(size):
    torch.manual_seed(0)
    image, rng = Image.new("RGB", size), Random(0)
    drawn = (RandomResizedCrop.get_params(image, (0.5, 1), (3 / 4, 4 / 3)) for _ in range(1500))
    theirs = np.array([(left, top, left + w, top + h) for top, left, h, w in drawn])
    ours = np.array([crop_box(*size, 0.5, rng) for _ in range(1500)])
    for statistic in (np.mean, np.std):
        assert statistic(ours, 0) == pytest.approx(statistic(theirs, 0), abs=max(size) / 70)


@pytest.mark.parametrize("shape", [(20, 30), (90, 120), (375, 500), (800, 450)])
def test_a_crop_is_resized_as_torchvision_resizes_it(shape):
    source, augment = noise(0, *shape), Augment(Augmentation(randaugment_ops=0), 64)
    for seed in range(6):
        left, top, right, bottom = crop_box(*shape[::-1], 0.5, rng := Random(seed))
        box = (top, left, bottom - top, right - left)
        theirs = np.asarray(resized_crop(Image.fromarray(source), *box, (64, 64)), int)
        theirs = theirs[:, ::-1] if rng.random() < 0.5 else theirs
        assert np.abs(augment.one(source, seed) - theirs).max() <= 1


@pytest.mark.parametrize("count", [0, 2])
@pytest.mark.parametrize("capacity", [0, 3 * noise(0).nbytes, 10**9])
def test_an_images_pixels_depend_only_on_its_step_and_row(count, capacity, pictures, monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", capacity)
    augment, state = Augment(Augmentation(), 24), torch.get_rng_state()
    with working_in(Workspace(loaders=count)):
        whole, replica = step_batches(pictures), step_batches(pictures, [2, 3, 6, 7])
        # A training resumes at step 3, tries step 4 again in smaller passes, and jumps.
        asked = [(3, slice(0, 8)), (4, slice(0, 8)), (4, slice(4, 6)), (8, slice(0, 4))]
        shared = [(0, slice(2, 4)), (0, slice(6, 8)), (1, slice(7, 8))]
        for batch_at, places in ((whole, asked), (replica, shared)):
            for step, rows in places:
                indices, pixels = batch_at(step, rows)
                seed = stable_seed(0, "test", "augment", step) + rows.start
                assert indices == indices_at(step)[rows]
                assert pixels.equal(augment([pictures[i] for i in indices], seed))
    assert torch.get_rng_state().equal(state)


def test_loaders_decode_in_their_own_processes_and_share_what_they_decoded(pictures):
    with working_in(Workspace(loaders=2)):
        batch_at = step_batches(pictures)
        for step in range(9):
            batch_at(step, slice(0, 8))
    numbers, processes = opened(pictures)
    assert set(numbers) == set(range(6)) and os.getpid() not in processes
    for number in range(6):
        assert np.array_equal(batch_at.images.store[number], noise(number))
    assert opened(pictures)[0] == numbers


def test_the_loaders_end_with_the_last_step(pictures):
    others = set(multiprocessing.active_children())
    with working_in(Workspace(loaders=2)):
        batch_at = step_batches(pictures)
        batch_at(7, slice(0, 8))
        assert len(set(multiprocessing.active_children()) - others) == 2
        batch_at(8, slice(0, 8))
    assert set(multiprocessing.active_children()) <= others


def test_a_full_store_decodes_the_rest_at_each_use(pictures, monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 2 * noise(0).nbytes)
    stored = store.DecodedStore(pictures, 48)
    for number in (0, 1, 2, 0, 1, 2):
        assert np.array_equal(stored[number], noise(number))
    assert opened(pictures)[0] == [0, 1, 2, 2]


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_large_photo_is_stored_small_but_never_below_the_side(suffix, tmp_path):
    Image.new("RGB", (1600, 1200), "red").save(path := tmp_path / f"photo{suffix}")
    assert 64 <= store.decoded(ImageFile(path, ""), 64).shape[0] < 128


def test_features_are_the_same_from_loaders(pictures):
    settings = EncoderSettings(library="timm", model="resnet10t", pretrained=False, size=32)
    backbone, many = load_encoder(settings), pictures * 23
    with working_in(Workspace(loaders=2)):
        from_loaders = encode(backbone, many)
    assert os.getpid() not in opened(pictures)[1]
    assert from_loaders.equal(encode(backbone, many))


@pytest.mark.parametrize(("free", "count"), [(10**11, 12), (8 * 10**8, 5), (64 * 2**20, 0)])
def test_a_gpu_has_as_many_loaders_as_its_threads_and_shared_memory_allow(free, count, monkeypatch):
    monkeypatch.setattr(hardware, "device", lambda: torch.device("cuda"))
    monkeypatch.setattr(loaders.sys, "platform", "linux")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 12)
    monkeypatch.setattr(loaders.shutil, "disk_usage", lambda path: SimpleNamespace(free=free))
    assert loaders.loader_count(128 * 3 * 224**2) == count
