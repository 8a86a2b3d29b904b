"""Every dataset by name."""

from dataclasses import dataclass

from benchmarks.suites.settings import LongTail
from methods.errors import choose


@dataclass(frozen=True, kw_only=True)
class DatasetEntry:
    name: str
    title: str
    summary: str
    loader: str
    """`module:function`, called with the data root and a `FileDigests`."""
    profile: str | None = None
    """The profile used when none is named. None is `gpu` or `cpu`, as the machine allows."""
    longtail: LongTail


DATASETS = {
    entry.name: entry
    for entry in (
        DatasetEntry(
            name="aviary",
            title="Aviary",
            summary="30 species of drawn birds at 32 px; needs no files",
            loader="benchmarks.datasets.aviary:load",
            profile="mini",
            longtail=LongTail(imbalance=0.025, head_above=20, tail_below=5),
        ),
        DatasetEntry(
            name="flowers102",
            title="Flowers-102",
            summary="Oxford Flowers-102, from DATA_ROOT/flowers-102",
            loader="benchmarks.datasets.flowers:load",
            longtail=LongTail(imbalance=0.05, head_above=10, tail_below=3),
        ),
    )
}

OWN_PHOTOS = DatasetEntry(
    name="folder",
    title="Own photos",
    summary="A folder for each class",
    loader="benchmarks.datasets.folder:load",
    longtail=LongTail(imbalance=1, head_above=100, tail_below=20),
)


def find_dataset(name: str) -> DatasetEntry:
    return DATASETS[choose("dataset", name, DATASETS)]
