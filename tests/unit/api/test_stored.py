"""What an earlier release stored still opens, and what a later one stores is refused.

Never remake the samples in `stored/`. A new format gets a new folder beside them.
"""

import shutil

import numpy as np
import pytest
from PIL import Image

from benchmarks.api import Augmenter, Classifier, InputError, MixedDataset
from benchmarks.api.results import render_results
from benchmarks.datasets.outside_pool import _rows
from benchmarks.engine.models import SHIPPED
from tests.helpers.manual import ROOT

STORED = ROOT / "tests/stored/format-1"
NEWER_ROW = ('"seed"', '"pool_format": 2, "seed"')


@pytest.fixture
def stored(tmp_path):
    """The adapter's copies of the miniatures are the shipped ones, so they are not kept twice."""
    folder = shutil.copytree(STORED, tmp_path / "stored")
    for number, name in enumerate(("miniature-clip", "miniature-sdxl")):
        shutil.copytree(SHIPPED / name, folder / f"adapter/models/{number}-{name}")
    return folder


def test_a_record_opens(stored):
    assert "| mini-cnn | SCA | 78.4 |" in render_results(stored, "md", [])


def test_a_pool_opens(stored):
    rows = list(_rows(stored / "pool", 1))
    assert [(row.label, row.source) for row in rows] == [("a", "a/0.png"), ("b", "b/0.png")]
    image, label = MixedDataset(stored / "photos", stored / "pool", 1)[0]
    assert image.tobytes() == Image.open(rows[label].file).tobytes()


def test_an_adapter_draws_what_it_drew(stored):
    augmenter, names = Augmenter.load(stored / "adapter", "float32"), ("a", "b")
    sources, prompts = [stored / f"photos/{name}/0.png" for name in names], ["a bird"] * 2
    images = augmenter.generate_many(sources, prompts, seeds=[5, 5])
    drew = [Image.open(stored / f"drew-{name}.png") for name in names]
    assert np.abs(np.stack(images).astype(int) - np.stack(drew)).max() <= 2
    assert np.abs(np.subtract(*np.stack(drew).astype(int))).max() > 10


def test_a_classifier_answers_as_it_did(stored):
    answers = Classifier.load(stored / "classifier").probabilities([stored / "photos/a/0.png"])
    assert answers[0].tolist() == pytest.approx([0.42227, 0.57773], abs=1e-4)


@pytest.mark.parametrize(
    ("pattern", "old", "new", "opens"),
    [
        ("records/*", '"format":1', '"format":2', lambda f: render_results(f, "md", [])),
        ("adapter/*.json", '"format": 1', '"format": 2', lambda f: Augmenter.load(f / "adapter")),
        (
            "classifier/*.json",
            '"format": 1',
            '"format": 2',
            lambda f: Classifier.load(f / "classifier"),
        ),
        ("pool/*.jsonl", *NEWER_ROW, lambda f: list(_rows(f / "pool", 1))),
        ("pool/*.jsonl", *NEWER_ROW, lambda f: MixedDataset(f, f / "pool")),
    ],
)
def test_a_newer_format_is_refused(pattern, old, new, opens, stored):
    (file,) = stored.glob(pattern)
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match="newer release"):
        opens(stored)
