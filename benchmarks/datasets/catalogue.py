"""Every dataset by name, and the entry for the user's own."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.datasets.native import layouts
from benchmarks.datasets.native.layouts import Layout
from benchmarks.files import printable
from benchmarks.suites.settings import LongTail
from methods.errors import InputError, nearest, plain

HUB = "hf:"


@dataclass(frozen=True, kw_only=True)
class DatasetEntry:
    name: str
    title: str
    summary: str = ""
    loader: str = ""
    """`module:function`, called with the folder of each of `layouts`."""
    layouts: tuple[Layout, ...] = ()
    source: Path | str | None = None
    """The user's own folder or table, or a name on Hugging Face."""
    profile: str | None = None
    """The profile used when none is named. None is `gpu` or `cpu`, as the machine allows."""
    longtail: LongTail = field(default_factory=LongTail)
    sizes: tuple[int, int] | None = None
    """The published numbers of training images and of classes."""
    has_shift: bool = False
    """Whether it has a test with moved backgrounds."""


_SIZES = {
    **{"cub": (5994, 200), "waterbirds": (5994, 200), "aircraft": (6667, 100)},
    **{"flowers102": (2040, 102), "cars": (8144, 196), "dogs": (12_000, 120)},
    **{"food101": (75_750, 101), "imagenet": (1_281_167, 1000), "imagenet-lt": (115_846, 1000)},
    **{"inat2018": (437_513, 8142), "places365": (1_803_460, 365), "places-lt": (62_500, 365)},
}


def _native(
    name: str, title: str, loader: str, longtail: LongTail, *found_in: Layout
) -> DatasetEntry:
    return DatasetEntry(
        name=name,
        title=title,
        summary=f"{title}, from " + " and ".join(f"{place.folders[0]}/" for place in found_in),
        loader=f"benchmarks.datasets.native.{loader}",
        layouts=found_in,
        longtail=longtail,
        sizes=_SIZES[name],
        has_shift=layouts.WATERBIRDS in found_in,
    )


_SMALL = LongTail(imbalance=0.01, head_above=20, tail_below=5)  # Diff-Mix's CUB-LT
_LARGE = LongTail(imbalance=0.01, head_above=100, tail_below=20)
_UNCUT = _LARGE.changed(imbalance=0)
_FLOWERS = LongTail(imbalance=0.05, head_above=10, tail_below=3)

DATASETS = {
    entry.name: entry
    for entry in (
        DatasetEntry(
            name="aviary",
            title="Aviary",
            summary="30 species of drawn birds at 32 px; needs no files",
            loader="benchmarks.datasets.aviary:load",
            profile="mini",
            longtail=_SMALL.changed(imbalance=0.025),
            sizes=(3000, 30),
            has_shift=True,
        ),
        _native("cub", "CUB-200-2011", "birds:cub", _SMALL, layouts.CUB),
        _native("aircraft", "FGVC-Aircraft", "torchvision_sets:aircraft", _SMALL, layouts.AIRCRAFT),
        _native("flowers102", "Flowers-102", "torchvision_sets:flowers", _FLOWERS, layouts.FLOWERS),
        _native("cars", "Stanford Cars", "stanford:cars", _SMALL, layouts.CARS),
        _native("dogs", "Stanford Dogs", "stanford:dogs", _SMALL, layouts.DOGS),
        _native("food101", "Food-101", "torchvision_sets:food", _LARGE, layouts.FOOD),
        _native("imagenet", "ImageNet-1K", "imagenet:whole", _LARGE, layouts.IMAGENET),
        _native("imagenet-lt", "ImageNet-LT", "imagenet:long_tailed", _UNCUT, layouts.IMAGENET_LT),
        _native("inat2018", "iNaturalist 2018", "inaturalist:load", _UNCUT, layouts.INATURALIST),
        _native("places365", "Places365", "places:whole", _LARGE, layouts.PLACES),
        _native("places-lt", "Places-LT", "places:long_tailed", _UNCUT, layouts.PLACES_LT),
        _native(
            "waterbirds", "Waterbirds", "birds:waterbirds", _SMALL, layouts.CUB, layouts.WATERBIRDS
        ),
    )
}


def own_data(text: str) -> DatasetEntry:
    source: Path | str = text.removeprefix(HUB)
    name = str(source)
    if source == text:
        source = Path(source).expanduser().resolve()
        name = source.name if source.is_dir() else f"{source.parent.name}/{source.name}"
    name = printable(name)
    # Its results must never pass for those of a published dataset.
    name = f"own-{name}" if plain(name) in map(plain, DATASETS) else name
    return DatasetEntry(name=name, title=name, source=source)


def find_dataset(text: str) -> DatasetEntry:
    """A name wins over a folder of that name, which is written `./name`."""
    if plain(closest := nearest(text, DATASETS)) == plain(text):
        return DATASETS[closest]
    if text.startswith(HUB):
        return own_data(text)
    if not text.strip() or not (path := Path(text).expanduser()).exists():
        raise InputError(
            f"'{text}' is no dataset, folder or file. Did you mean '{closest}'? Choose from: "
            f"{', '.join(DATASETS)}; or give a folder, a table of labels, or {HUB}OWNER/NAME."
        )
    _refuse_native(path.resolve())
    return own_data(text)


def _refuse_native(folder: Path) -> None:
    """Read as class folders, `cars_train` and `cars_test` would be two classes."""
    for entry in reversed(DATASETS.values()):
        # ImageNet's layout is class folders, and so is that of its many subsets.
        if (
            entry.layouts
            and entry.name != "imagenet"
            and all(
                any(not layout.lacking(place) for place in layout.places(folder))
                for layout in entry.layouts
            )
        ):
            raise InputError(
                f"{folder} holds {entry.title} in its makers' layout. Name the dataset, and give "
                f"the folder as its root: {entry.name} --data-root {shlex.quote(str(folder))}"
            )
