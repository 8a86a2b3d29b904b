"""Reading a user's folder, as people really have it."""

import json
import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image

from benchmarks.datasets.catalogue import open_dataset, user_dataset
from benchmarks.datasets.custom.listing import OwnData
from benchmarks.engine.photos import Photos
from methods.data.decoding import as_shown
from methods.errors import InputError


@pytest.fixture
def root(photos, tmp_path):
    return shutil.copytree(photos, tmp_path / "photos")


def read(root):
    return open_dataset(
        user_dataset(str(root)), None, OwnData(), Photos(root.parent / "cache"), True
    ).train


def test_litter_links_and_empty_folders_change_nothing(root):
    clean = read(root)
    assert [c.name for c in clean.classes] == ["white bird", "Zoë's blue", "red"]
    for name in ("empty", "__MACOSX/red", "red/.ipynb_checkpoints"):
        (root / name).mkdir(parents=True)
    for name in (".DS_Store", "red/._1.jpg", "red/Thumbs.db", "__MACOSX/red/1.jpg", "notes.txt"):
        (root / name).write_text("litter")
    shutil.copy(clean.pictures[0].path, root / "red/.ipynb_checkpoints")
    (root / "red/loop").symlink_to(root / "red")
    assert read(root) == clean


def test_of_a_split_folder_only_the_training_part_is_read(photos, tmp_path):
    for split in ("Train", "test"):
        shutil.copytree(photos, tmp_path / "set" / split)
    assert {p.path.parts[-3] for p in read(tmp_path / "set").pictures} == {"Train"}


def test_a_class_called_train_is_a_class(root):
    (root / "red").rename(root / "train")
    assert read(root).counts == [4, 4, 4]


@pytest.mark.parametrize(
    ("name", "message"),
    [("loose.jpg", "is in no class"), ("red/a.HEIC", "cannot be read"), ("red/a.jpg", "cannot be")],
)
def test_no_photo_is_passed_over_in_silence(name, message, root):
    (root / name).write_text("no image")
    with pytest.raises(InputError, match=message):
        read(root)


def test_captions_match_however_the_file_was_saved(root):
    rows = [
        {"file_name": "red\\24.PNG", "text": " a red\u2028bird "},
        {"File_Name": unicodedata.normalize("NFD", "./Zoë's blue/12.PNG"), "Caption": "blue"},
        {"file_name": "red/25.PNG", "text": None},
    ]
    text = "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    (root / "metadata.jsonl").write_text(text, encoding="utf-8-sig")
    train = read(root)
    pairs = zip(train.pictures, train.captions, strict=True)
    assert {p.path.name: c for p, c in pairs if c} == {"24.PNG": "a red bird", "12.PNG": "blue"}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('{"file_name": "red/99.PNG", "text": "a"}', "there is no"),
        ('{"file_name": "red/24.PNG", "text": "other"}', "another caption"),
        ('{"image": "red/25.PNG", "text": "a"}', "file_name"),
        ("red/25.PNG,a", "not JSON"),
    ],
)
def test_a_wrong_row_is_named(row, message, root):
    (root / "metadata.jsonl").write_text('{"file_name": "red/24.PNG", "text": "a"}\n' + row)
    with pytest.raises(InputError, match=f"line 2.*{message}"):
        read(root)


@pytest.mark.parametrize(
    ("image", "shown"),
    [
        (Image.fromarray(np.full((2, 2), 0x8080, np.uint16)), (128, 128, 128)),
        (Image.new("RGBA", (2, 2), (255, 0, 0, 0)), (255, 255, 255)),
        (Image.new("CMYK", (2, 2), (0, 255, 255, 0)), (255, 0, 0)),
    ],
)
def test_odd_modes_read_as_a_viewer_shows_them(image, shown):
    assert as_shown(image).getpixel((0, 0)) == shown


def test_a_photo_taken_sideways_is_upright():
    image = Image.new("RGB", (4, 2))
    image.getexif()[0x0112] = 6
    assert as_shown(image).size == (2, 4)
