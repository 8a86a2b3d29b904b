"""Finds the photos that are one picture, though saved again, resized or slightly changed."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.engine.photos import HASH_BYTES, Photos
from methods.data.images import ImageSet, Picture
from methods.seeds import random_for

# How many of the perceptual hash's 144 bits may differ. Unrelated photos differ in about half.
COPY = 10
NEAR = 18
COLOUR = 20
"""The mean difference that is allowed between 4 by 4 thumbnails. The hash sees no colour."""
ROUNDS, KEY_BITS, NEIGHBOURS = 96, 20, 8


def lookalikes(pictures: Sequence[Picture], photos: Photos, bits: int) -> np.ndarray:
    """A group number for each checked picture. Alike ones share it, and so do chains of them."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    distinct, places = np.unique([picture.identity for picture in pictures], return_inverse=True)
    seen = np.flatnonzero([bool(photos.looks.get(identity)) for identity in distinct])
    pairs = np.zeros((2, 0), int)
    if len(seen):
        looks = np.frombuffer(b"".join(photos.looks[i] for i in distinct[seen]), np.uint8)
        pairs = seen[np.hstack(list(_close_pairs(looks.reshape(len(seen), -1), bits)))]
    links = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (len(distinct),) * 2)
    return np.asarray(connected_components(links, directed=False)[1])[places]


def _close_pairs(looks: np.ndarray, bits: int) -> Iterator[np.ndarray]:
    """Close hashes agree on some random choice of bits, so sorting by those brings them together.

    A pair at the limit of `NEAR` is missed about once in 400, and one of `COPY` all but never.
    """
    hashes, colours = looks[:, :HASH_BYTES], looks[:, HASH_BYTES:].astype(np.int16)
    columns, rng = np.unpackbits(hashes, axis=1).T.copy(), random_for("lookalikes")
    for _ in range(ROUNDS):
        keys = np.zeros(len(looks), np.int32)
        for column in rng.choice(len(columns), KEY_BITS, replace=False):
            keys = 2 * keys + columns[column]
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        for gap in range(1, NEIGHBOURS + 1):
            same = np.flatnonzero(keys[gap:] == keys[:-gap])
            pairs = np.stack([order[same], order[same + gap]])
            pairs = pairs[:, np.bitwise_count(hashes[pairs[0]] ^ hashes[pairs[1]]).sum(1) <= bits]
            yield pairs[:, np.abs(colours[pairs[0]] - colours[pairs[1]]).mean(1) <= COLOUR]


def shared_images(train: ImageSet, test: ImageSet, photos: Photos, bits: int) -> dict[int, int]:
    """For each training image that is in the test split too, its index there."""
    groups = lookalikes([*train.pictures, *test.pictures], photos, bits).tolist()
    tested = {group: index for index, group in enumerate(groups[len(train) :])}
    return {i: tested[group] for i, group in enumerate(groups[: len(train)]) if group in tested}
