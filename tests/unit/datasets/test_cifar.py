"""CIFAR's files, and the long tails that the literature cuts from them."""

import pickle
import shutil

import numpy as np
import pytest

from benchmarks.datasets.catalogue import DATASETS, load_dataset
from benchmarks.suites.registry import SUITES
from methods.errors import InputError
from tests.helpers.images import lopsided


@pytest.mark.parametrize(
    ("classes", "imbalance", "total", "fewest"),
    [(100, 100, 10_847, 5), (100, 0.02, 12_608, 10), (100, 10, 19_573, 50), (10, 0.01, 12_406, 50)],
)
def test_the_cuts_have_the_published_sizes(classes, imbalance, total, fewest, configure):
    config = configure(f"longtail.imbalance={imbalance}", dataset=f"cifar{classes}-lt")
    whole = lopsided([50_000 // classes] * classes).real
    counts = SUITES["longtail"].split(whole, config.longtail, seed=3).counts
    assert (sum(counts), counts[0], counts[-1]) == (total, 50_000 // classes, fewest)
    if total == 10_847:
        assert list(map(config.longtail.groups(counts).count, ("head", "mid", "tail"))) == [
            35,
            35,
            30,
        ]


def test_rows_are_planes_of_red_green_and_blue_and_no_code_runs(tmp_path):
    (folder := tmp_path / "cifar-100-python").mkdir()
    batch = {"data": np.repeat(np.uint8([[1, 2, 3], [4, 5, 6]]), 1024, 1), "fine_labels": [1, 0]}
    files = {"train": batch, "test": batch, "meta": {"fine_label_names": ["apple", "oak_tree"]}}
    for name, content in files.items():
        (folder / name).write_bytes(pickle.dumps(content, 3))
    train = load_dataset(DATASETS["cifar100-lt"], tmp_path).train
    assert train.pictures[1].open().getcolors() == [(1024, (4, 5, 6))]
    assert train.classes[train.labels[0]].name == "oak tree"
    (folder / "test").write_bytes(pickle.dumps({"data": shutil.copyfile}))
    with pytest.raises(InputError, match="not only arrays"):
        load_dataset(DATASETS["cifar100-lt"], tmp_path)
