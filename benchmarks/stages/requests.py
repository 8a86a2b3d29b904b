"""What every synthesizer is asked for: the same sources, prompts and seeds.

There may be millions of requests, so only their rules are stored. Each shard works out its own.
"""

import json
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from pydantic import BaseModel

from benchmarks.stages.text import read_texts
from methods.data.images import ImageSet
from methods.data.pools import Request
from methods.seeds import pick, random_for, stable_seed
from methods.text.prompts import PLACE, maybe_meta_class

RULES, PROMPTS = "rules.json", "prompts.jsonl"


class Rules(BaseModel):
    counts: Sequence[int]
    offsets: Sequence[int]
    """Where each class's line of prompts starts."""
    meta_class_rate: float
    shuffle_sources: bool
    per_image: bool
    seed: int


def plan_requests(
    out: Path,
    *,
    counts: Sequence[int],
    templates: Sequence[Sequence[str]],
    written: Sequence[Path],
    meta_class_rate: float,
    shuffle_sources: bool,
    per_image: bool,
    seed: int,
) -> None:
    """Each class's prompts come from `templates`, or from a language model's `written` shards.

    With `shuffle_sources`, a control: each source is of a class drawn at random. With
    `per_image`, a class's images take turns as the source.
    """
    with (out / PROMPTS).open("wb") as file:
        lines = (json.dumps(own).encode() + b"\n" for own in templates or read_texts(written))
        offsets = list(accumulate(map(file.write, lines), initial=0))
    rules = Rules(
        counts=counts,
        offsets=offsets,
        meta_class_rate=meta_class_rate,
        shuffle_sources=shuffle_sources,
        per_image=per_image,
        seed=seed,
    )
    (out / RULES).write_text(rules.model_dump_json())


def read_requests(folder: Path, train: ImageSet, start: int, stop: int) -> list[Request]:
    """They run class by class. A class's first requests are the same however many it gets."""
    rules = Rules.model_validate_json((folder / RULES).read_bytes())
    firsts, seed = list(accumulate(rules.counts, initial=0)), rules.seed
    requests = []
    with (folder / PROMPTS).open("rb") as file:
        for target in range(bisect_right(firsts, start) - 1, bisect_right(firsts, stop - 1)):
            file.seek(rules.offsets[target])
            category, own, first = (
                train.classes[target],
                json.loads(file.readline()),
                firsts[target],
            )
            # No prompt is used again until all have been.
            order = random_for(seed, "prompts", target).permutation(len(own))
            for number in range(max(0, start - first), min(rules.counts[target], stop - first)):
                rng = random_for(seed, "request", target, number)
                prompt = own[order[number % len(own)]].replace(PLACE, category.name)
                prompt = maybe_meta_class(prompt, category, rules.meta_class_rate, rng)
                members = (
                    pick(rng, train.present) if rules.shuffle_sources else train.members[target]
                )
                image_seed = stable_seed(seed, "image", target, number)
                source, variant = pick(rng, members), number
                if rules.per_image:
                    source, variant = members[number % len(members)], number // len(members)
                requests.append(Request(source, target, prompt, image_seed, variant))
    return requests
