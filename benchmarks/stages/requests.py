"""What every synthesizer is asked for: the same sources, prompts and seeds.

There may be millions of requests, so only their rules are stored. Each shard derives its part.
"""

import json
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from pydantic import BaseModel

from benchmarks.stages import specs
from benchmarks.stages.text import read_texts
from methods.data.images import ImageSet
from methods.data.pools import Request
from methods.seeds import pick, random_for, stable_seed
from methods.text.prompts import maybe_meta_class, with_name

RULES, PROMPTS = "rules.json", "prompts.jsonl"


class Rules(BaseModel):
    """The arguments of `PlanRequests` that `read_requests` needs."""

    counts: Sequence[int]
    meta_class_rate: float
    shuffle_sources: bool
    per_image: bool
    seed: int
    offsets: Sequence[int]
    """Where each class's line of prompts starts."""


def plan_requests(out: Path, spec: specs.PlanRequests) -> None:
    with (out / PROMPTS).open("wb") as file:
        by_class = spec.templates or read_texts(spec.written)
        lines = (json.dumps(prompts).encode() + b"\n" for prompts in by_class)
        offsets = list(accumulate(map(file.write, lines), initial=0))
    (out / RULES).write_text(Rules(**vars(spec), offsets=offsets).model_dump_json())


def read_requests(folder: Path, train: ImageSet, start: int, stop: int) -> list[Request]:
    """Requests `start` to `stop`, class by class. A class's first never depend on its count."""
    rules = Rules.model_validate_json((folder / RULES).read_bytes())
    firsts, seed = list(accumulate(rules.counts, initial=0)), rules.seed
    requests = []
    with (folder / PROMPTS).open("rb") as file:
        for target in range(bisect_right(firsts, start) - 1, bisect_right(firsts, stop - 1)):
            file.seek(rules.offsets[target])
            category, first = train.classes[target], firsts[target]
            prompts = json.loads(file.readline())
            # No prompt is used again until all have been.
            order = random_for(seed, "prompts", target).permutation(len(prompts))
            for number in range(max(0, start - first), min(rules.counts[target], stop - first)):
                rng = random_for(seed, "request", target, number)
                prompt = with_name(prompts[order[number % len(prompts)]], category)
                prompt = maybe_meta_class(prompt, category, rules.meta_class_rate, rng)
                members = train.members[target]
                if rules.shuffle_sources:
                    members = pick(rng, train.present)
                image_seed = stable_seed(seed, "image", target, number)
                source, variant = pick(rng, members), number
                if rules.per_image:
                    source, variant = members[number % len(members)], number // len(members)
                requests.append(Request(source, target, prompt, image_seed, variant))
    return requests
