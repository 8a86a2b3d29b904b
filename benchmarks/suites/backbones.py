"""The classifiers that a run names: the profile's own, or any pre-trained timm model."""

from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher

from benchmarks.stages.model_settings import ClassifierSettings
from methods.entry import Entry
from methods.errors import InputError, choose, did_you_mean, nearest, plain

TEMPLATE = "timm"
"""The profile's backbone whose settings any other timm model takes."""
TYPO = 0.85


def choose_backbones(
    names: Sequence[str], known: Mapping[str, ClassifierSettings], frozen: bool
) -> dict[str, ClassifierSettings]:
    """Each one's settings by its name. `frozen` holds for those whose settings do not say."""
    chosen = {}
    for typed in names:
        name, settings = _find(typed, known)
        settings = settings.changed(frozen=frozen if settings.frozen is None else settings.frozen)
        if settings.frozen and not settings.encoder.pretrained:
            raise InputError(
                f"'{name}' has random weights, and here it would be frozen. Name a pre-trained "
                f"backbone, or --set backbones.{name}.frozen=false."
            )
        chosen[name] = settings
    return chosen


def clip_backbones(
    method: Entry, chosen: Sequence[str], known: Mapping[str, ClassifierSettings]
) -> list[str]:
    """Those of the `chosen` that the method can run on or, if none, the profile's first such."""

    def fits(name: str) -> bool:
        clip = known[name].clip
        return bool(
            clip and (method.needs_clip == "any" or "vit" in f"{name} {clip.model}".lower())
        )

    return list(filter(fits, chosen)) or list(filter(fits, known))[:1]


def _find(name: str, known: Mapping[str, ClassifierSettings]) -> tuple[str, ClassifierSettings]:
    closest = nearest(name, known)
    if SequenceMatcher(None, plain(name), plain(closest)).ratio() >= TYPO or TEMPLATE not in known:
        if (name := choose("backbone", name, known)) != TEMPLATE:
            return name, known[name]
        return known[name].encoder.model.removeprefix("timm/"), known[name]
    import timm  # It is slow to import, so a misspelling is refused first.

    try:
        card = timm.get_pretrained_cfg(name.removeprefix("timm/"))
    except RuntimeError:  # The architecture is known, and the tag is not.
        card = None
    if not (card and card.hf_hub_id):
        raise InputError(
            f"Unknown backbone '{name}'.{did_you_mean(name, known)} Choose from: "
            f"{', '.join(known)}; or any pre-trained model of timm, such as timm/resnet50."
        )
    template = known[TEMPLATE]
    size = card.input_size[-1] if card.fixed_input_size else template.encoder.size
    encoder = template.encoder.changed(model=card.hf_hub_id, size=size, revision=None)
    return card.hf_hub_id.removeprefix("timm/"), template.changed(encoder=encoder)
