"""Finds the pairs of photos that show one scene, though mirrored, turned, cropped or shaken.

An index of coarse outlines proposes a few neighbours for each photo, so the work grows with the
number of photos and not with its square. Each proposed pair is then aligned and compared.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.datasets.alignment import TURNS, Comparison, compare, turned
from benchmarks.engine.photos import AT_ONCE, THUMBNAIL, Photos
from methods.data.images import ImageFile

OUTLINE = 6
"""The side of the coarse picture by which neighbours are found."""
WINDOWS = np.array(
    [
        [[1, 0, 0], [0, 1, 0]],
        [[0.86, 0, 0.07], [0, 0.86, 0.07]],
        *([[0.9, 0, left], [0, 0.9, top]] for left in (0, 0.1) for top in (0, 0.1)),
        *(cv2.getRotationMatrix2D((0.5, 0.5), degrees, 1) for degrees in (-9, 9)),
    ],
    np.float32,
)
"""The views of a photo that are indexed, so that its crops and tilted copies find it.

Each is an affine map with shifts in shares of the side: the whole, the middle, each corner, and
two tilts.
"""
NEIGHBOURS = 6
LEAST_COSINE = 0.88
"""Two outlines that agree less are not worth aligning."""
SAME_SCENE = 0.96
"""The correlation of two aligned thumbnails, from which they show one scene."""
FLAT = 2
"""Below this deviation in grey levels, a picture has no shapes to be recognised by."""
KD_FOREST = {"algorithm": 1, "trees": 4}
SEARCH = {"checks": 48}


class Match(NamedTuple):
    first: int
    second: int
    turn: int
    """The turn of the first that matches the second."""
    comparison: Comparison


def same_scenes(
    files: Sequence[ImageFile], photos: Photos, boundary: int | None
) -> Iterator[Match]:
    """With a `boundary`, the first of each pair is before that index, and the second is not."""
    # By content, so that the files' names and order have no bearing on what is found.
    order = sorted(range(len(files)), key=lambda index: files[index].identity)
    asking = [index for index in order if boundary is None or index < boundary]
    if not (indexed := [index for index in order if index >= (boundary or 0)]):
        return
    known = photos.thumbnails([files[index] for index in indexed])
    outlines = np.stack([_outlines(known, window) for window in WINDOWS], axis=1)
    cv2.setRNGSeed(0)
    forest = cv2.flann.Index(outlines.reshape(len(known) * len(WINDOWS), -1), KD_FOREST)
    matched = set()
    for start in range(0, len(asking), AT_ONCE):
        chunk = asking[start : start + AT_ONCE]
        thumbnails = photos.thumbnails([files[index] for index in chunk])
        proposals = _proposals(forest, _outlines(thumbnails, WINDOWS[0]), len(known))
        for first, thumbnail, proposed in zip(chunk, thumbnails, proposals, strict=True):
            if thumbnail.std(axis=(0, 1)).max() < FLAT:
                continue
            for row, (turn, window) in proposed.items():
                if (second := indexed[row]) == first or (second, first) in matched:
                    continue
                comparison = compare(turned(thumbnail, turn), known[row], WINDOWS[window])
                if comparison and comparison.correlation >= SAME_SCENE:
                    matched.add((first, second))
                    yield Match(first, second, turn, comparison)


def _outlines(thumbnails: np.ndarray, window: np.ndarray) -> np.ndarray:
    """[thumbnails, side, side, 3], each of length one."""
    warp, size = window * (1, 1, THUMBNAIL), (THUMBNAIL, THUMBNAIL)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    outlines = np.empty((len(thumbnails), OUTLINE, OUTLINE, 3), np.float32)
    for outline, thumbnail in zip(outlines, thumbnails, strict=True):
        part = cv2.warpAffine(thumbnail, warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        outline[:] = cv2.resize(part, (OUTLINE, OUTLINE), interpolation=cv2.INTER_AREA)
    # Brightness is taken out whole, and the overall colour by half, so that shapes count most.
    outlines -= outlines.mean((1, 2, 3), keepdims=True)
    outlines -= outlines.mean((1, 2), keepdims=True) / 2
    return outlines / np.sqrt(np.square(outlines).sum((1, 2, 3), keepdims=True) + 1e-6)


def _proposals(
    forest: cv2.flann.Index, outlines: np.ndarray, indexed: int
) -> Iterator[dict[int, tuple[int, int]]]:
    """For each outline, its nearest rows in the index, with the turn and the window that fit."""
    count = min(NEIGHBOURS, indexed) * len(WINDOWS) // 2
    queries = (turned(outlines, turn).reshape(len(outlines), -1) for turn in range(TURNS))
    found = [forest.knnSearch(query, count, params=SEARCH) for query in queries]
    places, distances = (np.hstack(part) for part in zip(*found, strict=True))
    for place, cosines in zip(places, 1 - distances / 2, strict=True):
        best: dict[int, tuple[int, int]] = {}
        for column in np.argsort(-cosines, kind="stable"):
            if cosines[column] < LEAST_COSINE or len(best) == NEIGHBOURS:
                break
            row, window = divmod(int(place[column]), len(WINDOWS))
            best.setdefault(row, (int(column) // count, window))
        yield best
