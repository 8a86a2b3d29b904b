"""Decides which photos are copies of one picture, and which are frames of one burst."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.datasets.dataset import joined
from benchmarks.engine.cache import METADATA_FOLDER
from benchmarks.engine.code import code_of, digest
from benchmarks.engine.photos import Photos
from benchmarks.files import write_json
from methods.data.images import ImageFile, ImageSet

LARGEST_BURST = 8
"""Up to so many photos of one scene are taken for a burst, whatever their labels."""
LARGEST_SHAKEN_BURST = 50
CHECKED_IN_DETAIL = 2
"""How many of a photo's closest neighbours are read again, to see whether they are copies."""


class Link(NamedTuple):
    """Two images that must not lie on either side of a split."""

    first: int
    second: int
    is_copy: bool
    """False for frames of a burst, which may differ in a detail."""


def scene_groups(images: ImageSet, photos: Photos) -> np.ndarray:
    """A group number for each checked image, which copies and the frames of a burst share."""
    return connected(len(images), [link[:2] for link in _links(images, photos, None)])


def shared_images(
    train: ImageSet, test: ImageSet, photos: Photos, bursts: bool = False
) -> dict[int, int]:
    """For each training image with a copy in `test`, or with `bursts` a twin, its index there."""
    links = sorted(_links(joined(train, test), photos, len(train)))
    return {link.first: link.second - len(train) for link in links if link.is_copy or bursts}


def connected(count: int, pairs: Sequence[Sequence[int]]) -> np.ndarray:
    """A number for each of `count` items, which those in one chain of `pairs` share."""
    from scipy.sparse import coo_array  # It is slow to import.
    from scipy.sparse.csgraph import connected_components

    ends = tuple(np.array(pairs, int).reshape(-1, 2).T)
    graph = coo_array((np.ones(len(pairs), bool), ends), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def _links(images: ImageSet, photos: Photos, boundary: int | None) -> list[Link]:
    """With a `boundary`, only those from an image before that index to one from it on."""
    identities = [picture.identity for picture in images.pictures]
    # The last of equal files stands for them all, so it lies beyond the boundary if any does.
    last = {identity: index for index, identity in enumerate(identities)}
    equal = [
        Link(index, last[identity], True)
        for index, identity in enumerate(identities[:boundary])
        if last[identity] != index and last[identity] >= (boundary or 0)
    ]
    if boundary in (0, len(images)) or photos.unread:
        return equal
    if not all(isinstance(picture, ImageFile) for picture in images.pictures):
        return equal
    code = code_of(f"{__name__}:_search").digest
    key = digest(repr((identities, images.labels, boundary, code)))
    if not (file := photos.cache / METADATA_FOLDER / "lookalikes" / f"{key}.json").exists():
        write_json(file, list(_search(images, photos, boundary)))
    return equal + [Link(*link) for link in json.loads(file.read_bytes())]


def _search(images: ImageSet, photos: Photos, boundary: int | None) -> Iterator[Link]:
    # These import OpenCV, which a rerun does not need.
    from benchmarks.datasets.alignment import is_copy
    from benchmarks.datasets.neighbours import same_scenes

    files = [picture for picture in images.pictures if isinstance(picture, ImageFile)]
    matches = sorted(same_scenes(files, photos, boundary), key=lambda m: m.comparison.largest)
    scenes = connected(len(images), [match[:2] for match in matches])
    is_fixed = np.bincount(scenes)[scenes] > LARGEST_BURST
    if not boundary:  # Where the user has made the split, no large scene may cost it photos.
        shaken = [match.first for match in matches if not match.comparison.is_still]
        is_fixed &= _is_no_burst(images, scenes, shaken)
    checked = Counter[int]()
    for first, second, turn, comparison in matches:
        checked[first] += 1
        if is_fixed[first] and images.labels[first] != images.labels[second]:
            continue
        # A burst stays together whether or not its frames are copies, so that is not asked.
        must_know = (is_fixed[first] or boundary) and checked[first] <= CHECKED_IN_DETAIL
        if must_know and is_copy(files[first], files[second], turn, comparison, is_fixed[first]):
            yield Link(first, second, True)
        elif not is_fixed[first]:
            yield Link(first, second, False)


def _is_no_burst(images: ImageSet, scenes: np.ndarray, shaken: Sequence[int]) -> np.ndarray:
    """Whether each image's scene holds several classes, or the whole of one, from a fixed camera.

    Such photos differ only in their subject, which may be small. To group them all would leave
    nothing to test on. `shaken` are the images that had to be moved to fit a neighbour.
    """
    (scene, label), sizes = np.unique([scenes, images.labels], axis=1, return_counts=True)
    is_mixed = np.bincount(scene)[scene] > 1
    is_whole_class = sizes == np.array(images.counts)[label]
    moved = np.bincount(scenes[list(set(shaken))], minlength=len(scenes))[scene]
    is_burst = (moved > sizes / 2) & (sizes <= LARGEST_SHAKEN_BURST)
    return np.isin(scenes, scene[is_mixed | (is_whole_class & ~is_burst)])
