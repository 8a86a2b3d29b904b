"""Folders and tables as people keep them. Each layout is built here from a list of its files."""

import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from benchmarks.cli.app import build_app
from benchmarks.datasets.custom.listing import OwnData
from benchmarks.datasets.custom.sources import read_source
from benchmarks.datasets.names import spoken
from methods.data.decoding import MENDED, decode
from methods.data.images import Category
from methods.errors import InputError
from methods.text.prompts import with_name
from methods.text.scenes import setting_for
from tests.conftest import PHOTOS
from tests.helpers.images import blobs


@pytest.fixture
def read(tmp_path):
    """Makes the files, and gives each split's photos as `label:stem`, and the notes."""

    def read(files, tables=None, source="", **settings):
        for name, text in (dict.fromkeys(files.split(), "") | (tables or {})).items():
            (file := tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text if isinstance(text, bytes) else text.encode())
        found = read_source(tmp_path / "set" / source, OwnData(**settings), tmp_path)
        shown = {
            split: " ".join(
                f"{images.classes[label].title}:{picture.path.stem}"
                for picture, label in zip(images.pictures, images.labels, strict=True)
            )
            for split, images in found.parts.items()
        }
        assert all(p.path.exists() for part in found.parts.values() for p in part.pictures)
        return shown, " ".join(found.notes)

    return read


SPLIT = {"train": "a:1 b:2", "test": "a:3 b:4"}
UNSPLIT = {"train": "a:1 b:2"}


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set/{}", "test_set/{}"),
        ("seg_train/seg_train/{}", "seg_test/seg_test/{}"),
        ("archive/Plants/TrainImages/{}", "archive/Plants/Testing/{}"),
        ("train2018/{}/images", "test2018/{}/images"),
        ("trainset/images/{}", "testset/images/{}"),
        ("mine_train/{}", "theirs-test/{}"),
        ("{}/train", "{}/test"),
    ],
)
def test_splits_are_found_under_any_name_and_wrapper(train, test, read):
    places = [train.format("a"), train.format("b"), test.format("a"), test.format("b")]
    assert read(" ".join(f"{at}/{n}.jpg" for n, at in enumerate(places, 1)))[0] == SPLIT


@pytest.mark.parametrize(
    "names", [("freight_train", "test_tube"), ("mask", "no_mask"), ("cat_images", "dog_images")]
)
def test_classes_that_sound_like_something_else_stay_classes(names, read):
    shown, notes = read(" ".join(f"{name}/1.jpg" for name in names))
    assert (shown, notes) == ({"train": " ".join(f"{name}:1" for name in names)}, "")


@pytest.mark.parametrize(
    ("extra", "note"),
    [
        ("Unlabeled/5.jpg Unlabeled/6.jpg", "2 files without labels"),
        ("a/1_mask.png a/masks/1.png", "2 files as masks"),
        ("a/@eaDir/1.jpg/t.jpg .DS_Store #recycle/7.jpg", "3 files as hidden"),
        ("a/1.txt b/clip.mp4", "2 files of other kinds"),
    ],
)
def test_what_is_left_out_is_counted(extra, note, read):
    shown, notes = read(f"a/1.jpg b/2.jpg {extra}")
    assert shown == UNSPLIT and note in notes


@pytest.mark.parametrize("test", ["test", "test/unknown", "test/test", "val/images"])
def test_an_unlabelled_folder_is_never_the_test(test, read):
    shown, notes = read(f"train/a/1.jpg train/b/2.jpg {test}/3.jpg {test}/4.jpg")
    assert shown == UNSPLIT and "2 files" in notes


def test_nested_folders_show_both_readings_and_take_either(read):
    files = "pet/cat/1.jpg pet/dog/2.jpg plant/fern/3.jpg rock/4.jpg"
    shown, notes = read(files)
    assert shown == {"train": "pet:1 pet:2 plant:3 rock:4"}
    assert "3 classes (pet, plant, rock)" in notes and "4 (cat, dog, fern, rock)" in notes
    assert read(files, class_depth=2) == ({"train": "cat:1 dog:2 fern:3 rock:4"}, "")
    assert read(files, class_depth=(1, 2))[0]["train"] == "pet cat:1 pet dog:2 plant fern:3 rock:4"


FOUR = "img/1.jpg img/2.jpg img/3.jpg img/4.jpg"
TABLES = {
    "flags": {"t.csv": "path,label,is_test\n1,a,0\n2,b,0\n3,a,WAHR\n4,b,1"},
    "train flag": {"t.csv": "id;class;is_training\n1;a;yes\n2;b;yes\n3;a;no\n4;b;no"},
    "affixes": {
        "t.tsv": "file\tlabel\tusage\n1\ta\tTraining\n2\tb\ttrain\n3\ta\ttest set\n4\tb\tTEST"
    },
    "two tables": {
        "x_train.csv": "image,label,name\nC:\\x\\img\\1.JPG,0,a\nhttp://h/img/2.jpg,1,b",
        "x_test.csv": "image,label\n003,a\n004,b",
    },
    "lists": {"train.txt": "img/1.jpg a\nimg/2.jpg  b\n", "test.txt": "3.jpg,a\r\n4.jpg,b"},
    "one-hot": {"t.csv": "image_id,a,b,split\n1,1.0,0,train\n2,0,1,train\n3,1,0,test\n4,0,1,test"},
    "CoOp": {
        "t.json": json.dumps(
            {"train": [["1.jpg", 0, "a"], ["2.jpg", 1, "b"]], "val": []}
            | {"test": [["3.jpg", 0, "a"], ["4.jpg", 1, "b"]]}
        )
    },
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_reads_alike_when_named_and_when_found(name, read):
    assert read(FOUR, TABLES[name], next(iter(TABLES[name])))[0] == SPLIT == read("")[0]


def test_the_same_id_in_two_splits_is_two_photos(read, tmp_path):
    tables = {"train.csv": "id,label\n1,a\n2,b", "test.csv": "id,label\n1,b\n2,a"}
    shown, _ = read("train/1.jpg train/2.jpg test/1.jpg test/2.jpg", tables)
    assert shown == {"train": "a:1 b:2", "test": "a:2 b:1"}


def test_a_missing_photo_is_not_taken_from_another_class(read):
    with pytest.raises(AssertionError):  # The helper finds that a/1.jpg stays missing.
        read("b/1.jpg", {"t.csv": "path,label\na/1.jpg,a"}, "t.csv")


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("cp1252", name) for name in ("fougère", "maçã", "Zoë\u2019s Größe", "piña")),
        *(("utf-16", "fougère"), ("utf-8-sig", "鳥"), ("cp1251", "папоротник")),
        ("gb18030", "蕨类植物"),
    ],
)
def test_excels_encodings(encoding, name, read):
    text = f"path\tlabel\r\n1.jpg\t{name}\r\n2.jpg\tMoss\r\n".encode(encoding)
    assert read("1.jpg 2.jpg", {"t.txt": text}, "t.txt")[0] == {"train": f"Moss:2 {name}:1"}


def test_a_workbook(read, tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    for name, rows in {"Train": [(1, "a"), (2, "b")], "Test": [(3, "a"), (4, "b")]}.items():
        sheet = book.create_sheet(name)
        for row in (["My photos"], [], [None, "ID", "Label"], *((None, *row) for row in rows)):
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read(FOUR, {"t.xlsx": (tmp_path / "t.xlsx").read_bytes()}, "t.xlsx")[0] == SPLIT


@pytest.mark.parametrize(
    ("files", "table", "setting", "expected"),
    [
        ("x/1.jpg y/1.jpg x/2.jpg", "id,label\n1,a\n2,b", {"image_folder": "x"}, UNSPLIT),
        ("images_1/1.jpg images_2/2.jpg", "id,dx\n1,a\n2,b", {"label_column": "dx"}, UNSPLIT),
        ("1.jpg 2.jpg", "id,label,valid\n1,a,1\n2,b,0", {"split_column": ""}, UNSPLIT),
        ("a/1.jpg b/2.jpg", "path,label\nb/2.jpg,x\nb/3.jpg,y", {"class_depth": 1}, UNSPLIT),
    ],
)
def test_an_ambiguous_layout_names_the_setting_that_resolves_it(
    files, table, setting, expected, read
):
    with pytest.raises(InputError, match=f"own_data.{next(iter(setting))}"):
        read(files, {"t.csv": table}, "t.csv" if "image_folder" in setting else "")
    assert read("", None, "t.csv" * ("image_folder" in setting), **setting)[0] == expected


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("name", "kind", "white"),
    [
        *(("a.png", np.uint16, 4095), ("a.tif", np.uint16, 1023), ("a.png", np.uint16, 65535)),
        *(("a.tif", np.float32, 1), ("a.tif", np.float32, 255)),
    ],
)
def test_deep_images_span_the_same_greys(channels, name, kind, white, tmp_path):
    ramp = np.tile(np.linspace(0, white, 256)[None, :, None], (4, 1, channels)).astype(kind)
    cv2.imwrite(str(tmp_path / name), ramp)
    assert np.asarray(decode(tmp_path / name)[0])[0, :, 1] == pytest.approx(range(256), abs=1)


def test_a_jpeg_may_lack_its_last_bytes_but_not_its_lower_half(tmp_path):
    blobs(0).resize((400, 400)).save(file := tmp_path / "a.jpg")
    content, whole = file.read_bytes(), np.asarray(Image.open(file))
    file.write_bytes(content[:-40])
    image, _ = decode(file)
    assert image.info[MENDED] and (np.asarray(image)[:380] == whole[:380]).all()
    file.write_bytes(content[: len(content) // 2])
    with pytest.raises(OSError, match="truncated"):
        decode(file)


@pytest.mark.parametrize(
    ("label", "words"),
    [
        ("Arla-Natural-Yoghurt", "an Arla Natural Yoghurt"),
        ("003.Black-footed_Albatross", "a Black-footed Albatross"),
        ("GoldenRetriever", "a Golden Retriever"),
        *(("F-16", "an F-16"), ("unicorn", "a unicorn"), ("hourglass", "an hourglass")),
        *(("umbrella", "an umbrella"), ("Moss", "a Moss"), ("T-shirt", "a T-shirt")),
    ],
)
def test_prompts_read_as_english(label, words):
    assert with_name("of a {class}.", Category(spoken(label), "")) == f"of {words}."


def test_scenes_suit_the_meta_class():
    metas = (["garden birds"], ["Grocery product"], ["object"], ["bird", "toy"])
    assert list(map(setting_for, metas)) == ["outdoor", "indoor", "anywhere", "anywhere"]


CASES = sorted((PHOTOS.parent / "inputs").glob("*/expected.json"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.parent.name)
def test_collected_layouts_give_their_expected_counts(case, tmp_path, monkeypatch):
    expected = json.loads(case.read_text("utf-8"))
    if "splits" not in expected:
        pytest.skip("this case has no counts")
    monkeypatch.chdir(shutil.copytree(case.parent, tmp_path / "case"))
    result = CliRunner().invoke(build_app("data"), expected["command"])
    if expected.get("may_refuse") and isinstance(result.exception, InputError):
        assert "Unpack it" in str(result.exception) or "image files" in str(result.exception)
        return
    report = json.loads(result.stdout)
    assert list(report["splits"].values()) == list(expected["splits"].values())
    assert len(report["classes"]) == expected["classes"] and not report["unreadable"]
    assert report["classes"] == expected.get("names", report["classes"])
