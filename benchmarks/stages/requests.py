"""What every synthesizer is asked for: the same sources, prompts and seeds."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.stages.text import read_texts
from methods.data.images import ImageSet
from methods.data.pools import Request, write_requests
from methods.seeds import pick, random_for, stable_seed
from methods.text.prompts import PLACE, maybe_meta_class


def plan_requests(
    out: Path,
    *,
    train: ImageSet,
    counts: Sequence[int],
    templates: Sequence[Sequence[str]],
    written: Sequence[Path],
    meta_class_rate: float,
    shuffle_sources: bool,
    seed: int,
) -> None:
    """Each class's prompts come from `templates`, or from a language model's `written` shards.

    With `shuffle_sources`, a control: each source is of a class drawn at random.
    """
    present = [members for members in train.members if members]
    prompts = templates or read_texts(written)

    def requests_for(target: int) -> Iterator[Request]:
        category, own = train.classes[target], prompts[target]
        # No prompt is used again until all have been.
        order = random_for(seed, "prompts", target).permutation(len(own))
        for number in range(counts[target]):
            rng = random_for(seed, "request", target, number)
            prompt = own[order[number % len(own)]].replace(PLACE, category.name)
            prompt = maybe_meta_class(prompt, category, meta_class_rate, rng)
            source = pick(rng, pick(rng, present) if shuffle_sources else train.members[target])
            yield Request(source, target, prompt, stable_seed(seed, "image", target, number))

    write_requests(out, (r for target in range(len(counts)) for r in requests_for(target)))
