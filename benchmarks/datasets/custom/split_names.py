"""Recognises the names that people give to splits, such as `training_set` and `seg_test`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

SPLITS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "eval", "evaluation"), "val"),
    **dict.fromkeys(("test", "testing", "holdout"), "test"),
}
"""Our name for each split, by the words that people use for it."""
IMAGE_WORDS = {
    *("image", "images", "img", "imgs", "photo", "photos", "picture", "pictures", "pics"),
    *("jpg", "jpeg", "png", "rgb"),
}
FILLERS = {
    *IMAGE_WORDS,
    *("set", "data", "dataset", "split", "files", "folder", "list", "labels", "annotations", "v"),
}
"""Words that say nothing of what is in a folder or a table."""
JOINED = re.compile(rf"({'|'.join(SPLITS)})(?:set|data|images)")


class SplitName(NamedTuple):
    split: str
    affix: tuple[str, ...]
    """The name's other words, without fillers."""


def words_of(name: str) -> list[str]:
    """In lower case, and without digits. `TrainImages2018` has `train` and `images`."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def split_name(name: str) -> SplitName | None:
    """None unless exactly one of the name's words is a split's."""
    words = [match[1] if (match := JOINED.fullmatch(word)) else word for word in words_of(name)]
    if len(found := [SPLITS[word] for word in words if word in SPLITS]) != 1:
        return None
    return SplitName(found[0], tuple(w for w in words if w not in SPLITS and w not in FILLERS))


def plain_split(name: str) -> str | None:
    """The split that a name such as `Test` or `training set` means with nothing else beside it."""
    named = split_name(name)
    return named.split if named and not named.affix else None


def splits_among(names: Iterable[str]) -> dict[str, str]:
    """The split of each of those names that is one.

    An affix must be shared: `cars_train` beside `cars_test` is a split, and `freight_train` beside
    `test_tube` is not.
    """
    named = {name: parsed for name in names if (parsed := split_name(name))}
    return {
        name: split
        for name, (split, affix) in named.items()
        if not affix or any(o.affix == affix and o.split != split for o in named.values())
    }
