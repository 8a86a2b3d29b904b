"""A benchmark on the user's own data: tables, Hugging Face, splits and duplicates."""

import json
import shutil
import struct
import unicodedata
import zlib
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance
from sklearn.model_selection import train_test_split

from benchmarks.cli.data import Survey
from benchmarks.datasets.catalogue import find_dataset, open_dataset
from benchmarks.datasets.custom.listing import OwnData
from benchmarks.datasets.custom.splitting import held_out
from benchmarks.engine.photos import MAX_BYTES, Photos
from benchmarks.files import file_name
from methods.data.images import ImageFile, load, original_size
from methods.errors import InputError
from tests.helpers.images import blobs, save

CLASSES = ("007", "NA", "Zoë, 鳥")


@pytest.fixture
def root(tmp_path):
    for number in range(30):
        save(blobs(number), tmp_path / "set" / CLASSES[number % 3] / f"é {number}.png")
    return tmp_path / "set"


@pytest.fixture
def read(tmp_path):
    def read(source, **settings):
        entry = find_dataset(str(source))
        return open_dataset(entry, None, OwnData(**settings), Photos(tmp_path / "cache"))

    return read


def content(dataset):
    return [
        {(p.identity, s.classes[n].title) for p, n in zip(s.pictures, s.labels, strict=True)}
        for s in (dataset.train, dataset.test)
    ]


def rows(root):
    return [(str(path.relative_to(root)), path.parent.name) for path in root.rglob("*.png")]


def test_the_split_is_seeded_and_stratified_as_scikit_learns_is(root, read):
    dataset, labels = read(root), [0, 1, 2] * 10
    assert Counter(dataset.test.labels) == Counter(
        train_test_split(labels, test_size=0.2, stratify=labels)[1]
    )
    assert [c.title for c in dataset.train.classes] == list(CLASSES) and len(dataset.train) == 24
    assert content(read(root)) == content(dataset) != content(read(root, split_seed=1))
    assert "no test split" in dataset.notes[0]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 25)), min_size=1, max_size=60))
def test_groups_stay_whole_and_every_class_keeps_an_image_to_train_on(images):
    labels, groups = map(np.array, zip(*images, strict=True))
    held = held_out(labels.tolist(), groups.tolist(), range(len(images)), 0.2)
    assert set(groups[held]).isdisjoint(groups[~held]) and set(labels[~held]) == set(labels)


def test_near_duplicates_stay_on_one_side(root, read):
    for path in list(root.rglob("*.png")):
        image = Image.open(path)
        save(image.reduce(2), path.with_suffix(".small.jpg"), quality=60)
        save(ImageEnhance.Brightness(image).enhance(1.08), path.with_suffix(".bright.webp"))
    dataset = read(root)
    train, test = ({p.path.name.split(".")[0] for p in s.pictures} for s in dataset.splits.values())
    assert train.isdisjoint(test) and dataset.test.counts == [6, 6, 6]


def test_labels_match_by_name_and_leaks_stay_out_of_training(root, read, tmp_path):
    split = tmp_path / "split"
    shutil.copytree(root, split / "Train")
    decomposed = unicodedata.normalize("NFD", CLASSES[2])
    save(blobs(50), split / "TEST" / decomposed / "new.png")
    save(blobs(2).resize((192, 128)), split / "TEST" / decomposed / "again.jpg")
    save(blobs(51), split / "TEST" / "0 only tested" / "a.png")
    save(blobs(52), split / "valid" / "NA" / "a.png")
    dataset = read(split)
    assert [c.title for c in dataset.test.classes] == ["0 only tested", *CLASSES]
    assert (dataset.train.counts, dataset.test.counts) == ([0, 10, 10, 9], [1, 0, 0, 2])
    assert "only to choose settings" in dataset.notes[0] and "é 2.png" in dataset.notes[1]
    (split / "Train/NA/bad.JPG").write_text("no image")
    report = json.loads(
        Survey.of(find_dataset(str(split)), None, OwnData(), Photos(tmp_path)).as_json()
    )
    assert report["splits"] == {"train": 30, "val": 1, "test": 3}
    (twins,) = report["duplicates"]
    assert twins["train"].endswith("é 2.png") and twins["test"].endswith("again.jpg")
    assert report["unreadable"][0]["file"].endswith("bad.JPG")
    with pytest.raises(InputError, match=r"bad\.JPG cannot be read"):
        read(split)


def test_validation_stands_in_for_an_unlabelled_test_split(root, read, tmp_path):
    shutil.copytree(root, tmp_path / "split/train")
    save(blobs(50), tmp_path / "split/Validation/NA/a.png")
    save(blobs(51), tmp_path / "split/test/a.png")
    dataset = read(tmp_path / "split")
    assert dataset.test.counts == [0, 1, 0] and "1 file without labels in test/" in dataset.notes[0]


@pytest.mark.parametrize(
    ("header", "row", "end"),
    [
        ("path,label", '"{}","{}"', "\n"),
        ("\ufeffMy birds;\r\n;\r\nFile Name; LABEL ", "{};{} ", "\r\n;\r\n\r\n"),
        ("sep=\t\nimage\tclass\t", "./{}\t{}\t", "\r"),
        (",filename,label,category", '0,"{}","{}",bird', "\n"),
    ],
)
def test_a_table_gives_what_the_folders_give(header, row, end, root, read):
    lines = [header, *(row.format(*cells) for cells in rows(root) * 2)]
    (table := root / "labels.CSV").write_bytes(end.join(lines).encode())
    assert content(read(table)) == content(read(root))


def test_json_lines_with_splits_and_slashes(root, read):
    lines = (
        {"file_name": unicodedata.normalize("NFD", path), "label": 7 if label == "NA" else "../a/b"}
        | {"split": "Test" if path.endswith("0.png") else "train"}
        for path, label in rows(root)
    )
    (table := root / "labels.jsonl").write_text("\n".join(map(json.dumps, lines)))
    dataset = read(table)
    assert [c.title for c in dataset.train.classes] == ["../a/b", "7"]
    assert (dataset.train.counts, dataset.test.counts) == ([18, 9], [2, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\nNA/é 1.png,a", "no rows under a header"),
        ("path,label\nNA/é 1.png,", "line 2 has no label"),
        ("path,label\nNA/é 1.png,a, b", "line 2 has a cell under no heading"),
        ('path,label\nNA/é 1.png,"a\nNA/é 4.png,b', "several lines"),
        ("path,label\nNA/é 1.png,a\n./NA/é 1.png,b", "line 3.*on an earlier line"),
        ("path,label\nNA/é 1.png,Cat\nNA/é 4.png,cat", "one class, spelled in two ways"),
        ("path,label\nNA/é 1.png,a\0", "control character"),
        ("path,class,species\nNA/é 1.png,a,b", "several columns for the label"),
        ("path,label,split\nNA/é 1.png,a,2", "the split '2'"),
        ("path,label\nNA/é 1.png,a\ngone.png,b", "gone.png is missing"),
        ("path,label\nNA/é 1.png,a\nNA/é 4.png,b", "No photo can be held out"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(text, message, root, read):
    (table := root / "labels.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read(table)


@pytest.mark.parametrize("form", ["disk", "parquet"])
def test_a_hugging_face_dataset_gives_what_the_folders_give(
    form, root, read, tmp_path, monkeypatch
):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "hf")
    folders, splits = read(root), {}
    # Each split numbers the classes in its own way.
    for name, images, step in (("train", folders.train, 1), ("validation", folders.test, -1)):
        names = list(CLASSES[::step])
        columns = {
            "picture": [{"bytes": p.path.read_bytes(), "path": None} for p in images.pictures],
            "bird": [names.index(CLASSES[label]) for label in images.labels],
        }
        types = datasets.Features(picture=datasets.Image(), bird=datasets.ClassLabel(names=names))
        splits[name] = datasets.Dataset.from_dict(columns, types)
    if form == "disk":
        splits["test"] = splits["train"].map(lambda row: {"bird": -1})
        datasets.DatasetDict(splits).save_to_disk(tmp_path / "saved")
        assert content(read(tmp_path / "saved")) == content(folders)
    else:
        splits["train"].to_parquet(tmp_path / "saved/data/train-00000-of-00001.parquet")
        assert set.union(*content(read(f"hf:{tmp_path / 'saved'}"))) == content(folders)[0]


@given(st.text(min_size=1, max_size=300) | st.sampled_from(["..", ".", "/etc", "a/../../b"]))
def test_no_name_leaves_its_folder(text):
    name = file_name(text)
    assert "/" not in name and "\0" not in name and name[0] != "." and len(name.encode()) <= 100
    assert name != file_name(text + "/")


def test_past_the_limits_a_file_is_refused_unread(root, read):
    header = b"IHDR" + struct.pack(">IIBBBBB", 16000, 16000, 8, 2, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    (root / "NA/wide.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\0IDAT")
    with (root / "NA/long.png").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match=r"long.png.*1,000 MB.*\n.*wide.png.*250 megapixels"):
        read(root)


def test_odd_images_are_read_as_a_viewer_shows_them(real_data):
    def pixels(name):
        return np.asarray(ImageFile(real_data("odd-images") / name, name).open(), float)

    plain = pixels("hopper.jpg")
    for file in real_data("odd-images").glob("hopper*"):
        # In grey, since some have no colour. One has only black and white.
        grey, upright = (own.mean(2).ravel() for own in (pixels(file.name), plain))
        assert np.corrcoef(grey, upright)[0, 1] > 0.6, file.name
        assert np.abs(grey - upright).mean() < 10 or set(grey) == {0, 255}, file.name
    for name in ("pil123p.png", "pil123rgba.png", "transparent.webp", "uncompressed_la.png"):
        clear = np.asarray(Image.open(real_data("odd-images") / name).convert("RGBA"))[..., 3]
        assert (pixels(name)[clear == 0] == 255).all() and pixels(name).min() < 200
    cmyk = Image.open(real_data("odd-images/pil_sample_cmyk.jpg")).getpixel((0, 0))
    ink = 255 * (1 - np.array(cmyk[:3]) / 255) * (1 - cmyk[3] / 255)
    assert pixels("pil_sample_cmyk.jpg")[0, 0] == pytest.approx(ink, abs=2)
    deep = np.asarray(Image.open(real_data("odd-images/16bit.cropped.tif")))
    assert (pixels("16bit.cropped.tif")[..., 0] == deep // 4).all() and 256 <= deep.max() < 1024
    portrait = ImageFile(real_data("odd-images/Portrait_6.jpg"), "portrait")
    assert original_size(portrait, 16) == portrait.open().size == (1200, 1800)
    assert load(portrait, 16).size == (32, 48)
