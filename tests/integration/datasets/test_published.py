"""The published datasets' loaders, on their real index files."""

import gzip
import json
import shutil
import tarfile
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from PIL import Image
from torchvision.datasets import FGVCAircraft

from benchmarks.cli.data import Survey, download_dataset
from benchmarks.datasets.catalogue import DATASETS, find_dataset, load_dataset
from benchmarks.datasets.custom.listing import OwnData
from benchmarks.datasets.published.birds import BIRD_GROUPS
from benchmarks.engine.photos import Photos
from methods.data.images import load as remembered
from methods.errors import InputError


@pytest.fixture(scope="module")
def layouts(real_data, tmp_path_factory):
    """A data root of the real indexes, unpacked."""
    root = tmp_path_factory.mktemp("data")
    for file in real_data("layouts").rglob("*.*"):
        copy = root / str(file.relative_to(real_data("layouts"))).removesuffix(".gz")
        copy.parent.mkdir(parents=True, exist_ok=True)
        if file.is_file():
            content = file.read_bytes()
            copy.write_bytes(gzip.decompress(content) if file.suffix == ".gz" else content)
    for name in ("CUB_200_2011", "flowers-102"):
        (root / name).symlink_to(real_data(name))
    # These two training lists are not at hand. The validation lists have their form.
    for folder, stem in (("imagenet-lt", "ImageNet_LT"), ("inaturalist-2018", "iNaturalist18")):
        shutil.copy(root / folder / f"{stem}_val.txt", root / folder / f"{stem}_train.txt")
    return root


def load(name, root):
    return load_dataset(DATASETS[name], root)


def name_of(images, file):
    (label,) = (n for p, n in zip(images.pictures, images.labels, strict=True) if file in str(p))
    return images.classes[label].name


@pytest.mark.parametrize(
    ("name", "classes", "splits", "file", "shows"),
    [
        ("flowers102", 102, [1020, 1020, 6149], "image_00001", "passion flower"),
        ("cub", 200, [5994, 5794], "Albatross_0046_18", "Black footed Albatross"),
        ("waterbirds", 200, [5994, 5794], "Albatross_0046_18", "Black footed Albatross"),
        ("aircraft", 100, [3334, 3333, 3333], "1514522", "707-320"),
        ("cars", 196, [8144, 8041], "cars_test/00001", "Suzuki Aerio Sedan 2007"),
        ("dogs", 120, [12000, 8580], "n02085620_2650.", "Chihuahua"),
        ("food101", 101, [75750, 25250], "apple_pie/1011328", "apple pie"),
        ("imagenet-lt", 1000, [20000, 50000], "val_00029930", "tench"),
        ("inat2018", 8142, [24426, 24426], "/Animalia/0/", None),
        ("places-lt", 365, [62500, 36500], "val_00003597", "airfield"),
    ],
)
def test_official_counts_and_readable_names(name, classes, splits, file, shows, layouts):
    dataset = load(name, layouts)
    assert [len(images) for images in dataset.splits.values()] == splits
    assert len(dataset.train) == sum(splits[:-1]) and min(dataset.train.counts) > 0
    names = [category.name for category in dataset.train.classes]
    assert len(set(names)) == classes and not any("_" in name for name in names)
    if shows:
        assert name_of(dataset.test, file) == shows
        assert set(map(str, dataset.train.pictures)).isdisjoint(map(str, dataset.test.pictures))
    else:
        assert (names[0], dataset.train.classes[7291].meta) == ("Hermodice carunculata", "plant")


@pytest.mark.parametrize("name", ["cub", "waterbirds", "dogs", "food101", "inat2018"])
def test_every_label_is_its_folders(name, layouts):
    for images in load(name, layouts).splits.values():
        codes = [images.classes[label].code for label in images.labels]
        assert codes == [picture.path.parent.name for picture in images.pictures]


def test_waterbirds_is_tested_on_cubs_test_birds_in_four_groups(layouts):
    birds, cub = load("waterbirds", layouts), load("cub", layouts)
    assert Counter(birds.shifted.groups) == dict(
        zip(sorted(BIRD_GROUPS), [2255, 2255, 642, 642], strict=True)
    )
    assert [p.path.name for p in birds.test.pictures] == [p.path.name for p in cub.test.pictures]
    assert birds.train == cub.train


def test_places_lt_has_the_same_classes_in_both_styles_and_not_the_category_files(
    layouts, tmp_path
):
    native = load("places-lt", layouts).train
    shutil.copytree(layouts / "places", tmp_path / "places")
    (tmp_path / "places/train").mkdir()
    easy = load("places-lt", tmp_path).train
    assert (easy.classes, easy.labels) == (native.classes, native.labels)
    assert easy.pictures[0].path == tmp_path / "places/train/airfield/00004851.jpg"
    assert name_of(native, str(next(p for p in native.pictures if "field/wild" in str(p)))) == (
        "field (wild)"
    )


def test_places365_numbers_its_classes_as_the_category_file_does(layouts, tmp_path):
    shutil.copy(layouts / "places/categories_places365.txt", tmp_path)
    (tmp_path / "data_256_standard").mkdir()
    (tmp_path / "places365_train_standard.txt").write_text("/d/desert/sand/00000001.jpg 116\n")
    (tmp_path / "places365_val.txt").write_text("Places365_val_00000001.jpg 118\n")
    dataset = load("places365", tmp_path)
    assert name_of(dataset.train, "data_256_standard/d/desert/sand/") == "desert (sand)"
    assert name_of(dataset.test, "val_256/Places365_val_00000001") == "desert road"


def test_inaturalists_own_index_gives_what_the_lists_give(layouts, tmp_path):
    folder = layouts / "inaturalist-2018"
    rows = [line.split() for line in (folder / "iNaturalist18_val.txt").read_text().splitlines()]
    index = {
        "images": [{"id": 7 + n, "file_name": name} for n, (name, _) in enumerate(rows)],
        "annotations": [{"image_id": 7 + n, "category_id": int(r[1])} for n, r in enumerate(rows)],
    }
    index["annotations"].reverse()
    shutil.copy(folder / "categories.json", tmp_path)
    for split in ("train", "val"):
        (tmp_path / f"{split}2018.json").write_text(json.dumps(index))
    own, listed = (load("inat2018", root).test for root in (tmp_path, layouts))
    assert own.labels == listed.labels
    assert [p.path.name for p in own.pictures] == [p.path.name for p in listed.pictures]


def test_imagenet_sorted_or_flat(layouts, tmp_path):
    lines = (layouts / "imagenet-lt/classnames.txt").read_text().splitlines()
    wnids, root = [line.split()[0] for line in lines], tmp_path / "imagenet"
    for wnid in wnids:
        (root / "train" / wnid).mkdir(parents=True)
        (root / "train" / wnid / f"{wnid}_1.JPEG").touch()
    (root / "val").mkdir()
    with pytest.raises(InputError, match="not sorted"):
        load("imagenet", tmp_path)
    (root / "LOC_val_solution.csv").write_text(f"ImageId,Prediction\nval_1,{wnids[245]} 1 2 3 4 \n")
    dataset = load("imagenet", tmp_path)
    assert [category.code for category in dataset.train.classes] == wnids
    assert dataset.train.counts == [1] * 1000 and dataset.test.classes[245].meta == "dog"
    assert name_of(dataset.test, "val/val_1.JPEG") == "French Bulldog"
    shutil.copytree(layouts / "imagenet-lt", tmp_path / "imagenet-lt")
    for place in ("val", f"val/{wnids[0]}"):
        (root / place).mkdir(exist_ok=True)
        assert load("imagenet-lt", tmp_path).test.pictures[0].path.parent == root / place


def test_cars_in_doubled_folders_and_without_test_labels(layouts, tmp_path):
    folder = shutil.copytree(layouts / "stanford-cars/stanford_cars", tmp_path / "stanford_cars")
    (folder / "cars_train/cars_train").mkdir()
    assert load("cars", tmp_path).train.pictures[0].path.parent.parent.name == "cars_train"
    shutil.copy(folder / "devkit/cars_test_annos.mat", folder / "cars_test_annos_withlabels.mat")
    with pytest.raises(InputError, match="damaged"):
        load("cars", tmp_path)
    with pytest.raises(InputError, match="cars --data-root"):
        find_dataset(str(folder))


def test_aircraft_downloads_and_loses_its_copyright_strip(tmp_path, monkeypatch):
    (images := tmp_path / "site/data/images").mkdir(parents=True)
    photo = Image.new("RGB", (640, 420), "white")
    photo.paste("red", (0, 400, 640, 420))
    (images.parent / "variants.txt").write_text("F/A-18\nBoeing 717\n")
    for number, split in enumerate(("train", "val", "trainval", "test")):
        photo.save(images / f"000{number}.jpg", subsampling=0)
        (images.parent / f"images_variant_{split}.txt").write_text(f"000{number} Boeing 717\n")
    with tarfile.open(tmp_path / "set.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "site", "fgvc-aircraft-2013b")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(
            FGVCAircraft, "_URL", f"http://127.0.0.1:{server.server_port}/set.tar.gz"
        )
        download_dataset(DATASETS["aircraft"], tmp_path / "data")
        server.shutdown()
    (picture,) = load("aircraft", tmp_path / "data").test.pictures
    assert picture.open().size == (640, 400)
    for image in (picture.open(), remembered(picture, 16)):
        assert image.getchannel("G").getextrema()[0] > 200


def test_a_missing_or_truncated_photo_is_named(layouts, tmp_path):
    folder = shutil.copytree(layouts / "stanford-dogs", tmp_path / "stanford-dogs")
    present = sorted((folder / "Images").rglob("*.jpg"))
    present[0].write_bytes(present[0].read_bytes()[:1500])
    problems = dict(Survey.of(DATASETS["dogs"], tmp_path, OwnData(), Photos(tmp_path)).unreadable)
    assert len(problems) == 20580 - 23 and "truncated" in problems[present[0]]
    with pytest.raises(InputError, match=r"images cannot be used(.|\n)*\.jpg is missing"):
        Photos(tmp_path).checked(load("dogs", tmp_path).train)
