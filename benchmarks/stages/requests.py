"""What every synthesizer is asked for: the same sources, prompts and seeds."""

from collections.abc import Sequence
from pathlib import Path

from methods.data.images import ImageSet
from methods.data.pools import Request, write_requests
from methods.seeds import pick, random_for, stable_seed
from methods.text.prompts import maybe_meta_class, photo_of


def plan_requests(
    out: Path,
    *,
    train: ImageSet,
    counts: Sequence[int],
    scenes: Sequence[str],
    meta_class_rate: float,
    shuffle_sources: bool,
    seed: int,
) -> None:
    """With `shuffle_sources`, a control: each source is of a class drawn at random."""
    present = [members for members in train.members if members]
    requests = []
    for target, (category, count) in enumerate(zip(train.classes, counts, strict=True)):
        for number in range(count):
            rng = random_for(seed, "request", target, number)
            prompt = photo_of(category.name, pick(rng, scenes))
            prompt = maybe_meta_class(prompt, category, meta_class_rate, rng)
            source = pick(rng, pick(rng, present) if shuffle_sources else train.members[target])
            noise = stable_seed(seed, "image", target, number)
            requests.append(Request(source, target, prompt, noise))
    write_requests(out, requests)
