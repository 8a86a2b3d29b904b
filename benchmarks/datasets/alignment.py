"""Lays one picture over another, and measures how they differ."""

from typing import NamedTuple

import cv2
import numpy as np

from methods.data.images import ImageFile

TURNS = 8
STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)
LEAST_OVERLAP = 0.55
MOST_STRETCH = 1.35
STILL = 0.01
"""Pictures that move by less than this share of their side are in the same place."""
MOST_GAIN = 1.5
"""How much brighter or darker a copy may be."""
SMALLEST, DETAIL = 16, 128
"""The range of the side at which two photos are compared in the end."""
UNSEEN = 6
"""A difference of so many grey levels is what saving a photo again may leave in any one place."""
OBVIOUS = 40
"""No copy differs from its original by more than this."""
CONCENTRATION = 6
"""Resizing and compressing change a photo everywhere, and another subject only in one place. In a
copy, the largest difference is at most so many times the one that a tenth of the pixels reach."""


class Comparison(NamedTuple):
    correlation: float
    largest: float
    """The largest difference in grey levels, once the two are equally bright."""
    common: float
    """The difference that a tenth of the pixels reach."""
    warp: np.ndarray
    """The affine map between them. Its shifts are shares of the side, so it holds at any size."""

    @property
    def is_still(self) -> bool:
        return bool(np.abs(self.warp - np.eye(2, 3)).max() < STILL)


def turned(pictures: np.ndarray, turn: int) -> np.ndarray:
    """One of the eight quarter turns and mirror images of [..., height, width, 3]."""
    pictures = np.rot90(pictures, turn % 4, axes=(-3, -2))
    return np.ascontiguousarray(np.flip(pictures, -2) if turn >= 4 else pictures)


def compare(one: np.ndarray, other: np.ndarray, start: np.ndarray) -> Comparison | None:
    """Compares two RGB squares of one size where they overlap. None if they cannot be aligned."""
    side = len(one)
    in_pixels = np.array([1, 1, side], np.float32)
    one, other = (cv2.GaussianBlur(p.astype(np.float32), (3, 3), 0) for p in (one, other))
    grey, other_grey = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (one, other))
    everywhere = np.ones((side, side), np.uint8)
    try:
        _, warp = cv2.findTransformECC(
            grey, other_grey, start * in_pixels, cv2.MOTION_AFFINE, STOP, everywhere, 1
        )
    except cv2.error:  # That is how it says that the two have nothing in common.
        return None
    stretches = np.linalg.svd(warp[:, :2], compute_uv=False)
    if stretches.max() > MOST_STRETCH or stretches.min() < 1 / MOST_STRETCH:
        return None
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(other, warp, (side, side), flags=flags, borderValue=(np.nan,) * 3)
    one, moved = one[1:-1, 1:-1], moved[1:-1, 1:-1]  # Blurring is unreliable at the edges.
    if (overlap := ~np.isnan(moved[..., 0])).mean() < LEAST_OVERLAP:
        return None
    ours, theirs = one[overlap], moved[overlap]
    centred = [pixels - pixels.mean(0) for pixels in (ours, theirs)]
    lengths = [float(np.linalg.norm(pixels)) + 1e-6 for pixels in centred]
    correlation = float(np.vdot(centred[0], centred[1])) / lengths[0] / lengths[1]
    gain = min(max(lengths[0] / lengths[1], 1 / MOST_GAIN), MOST_GAIN)
    differences = np.sort(np.abs(ours - ours.mean() - gain * (theirs - theirs.mean())).max(1))
    common = differences[len(differences) * 9 // 10]
    return Comparison(correlation, float(differences[-1]), float(common), warp / in_pixels)


def is_copy(one: ImageFile, other: ImageFile, turn: int, coarse: Comparison, strict: bool) -> bool:
    """Whether two photos of one scene agree in every place. `coarse` compares their thumbnails.

    `strict` is for a fixed camera, where the least difference may be another subject.
    """

    def agrees(comparison: Comparison | None) -> bool:
        if comparison is None or (strict and not comparison.is_still):
            return False
        allowed = UNSEEN if strict else min(UNSEEN + CONCENTRATION * comparison.common, OBVIOUS)
        return comparison.largest <= allowed

    if not agrees(coarse):
        return False
    first, second = (np.asarray(file.open_reduced(2 * DETAIL)[0]) for file in (one, other))
    # JPEG keeps colour at half the size, so copies differ more at the full one.
    shortest = min(*first.shape[:2], *second.shape[:2])
    size = (min(DETAIL, shortest if strict else max(shortest // 2, SMALLEST)),) * 2
    first, second = (cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p in (first, second))
    return agrees(compare(turned(first, turn), second, coarse.warp))
