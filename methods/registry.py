"""Every method by name. Entries point at code without importing it, so listing them is instant."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Literal

from methods.errors import choose, plain
from methods.settings import Settings

Kind = Literal["mixer", "synthesizer", "rebalancer"]


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    title: str
    """The name in tables."""
    kind: Kind
    summary: str
    target: str
    """`module:Class`, which implements the contract of its kind."""
    settings: str = "methods.settings:Settings"
    """`module:Class` of its settings. That module should not import torch."""
    aliases: tuple[str, ...] = ()
    uses_generator: bool = False

    def settings_class(self) -> type[Settings]:
        return resolve_name(self.settings)


_entries: dict[str, Entry] = {}


def register(entry: Entry) -> None:
    taken = {plain(name) for old in _entries.values() for name in (old.name, *old.aliases)}
    if clash := taken & {plain(name) for name in (entry.name, *entry.aliases)}:
        raise ValueError(f"A method called '{clash.pop()}' is already registered.")
    _entries[entry.name] = entry


def entries(*kinds: Kind) -> list[Entry]:
    """In the order of registration, which is the order of rows in tables."""
    return [entry for entry in _entries.values() if not kinds or entry.kind in kinds]


def method(name: str) -> Entry:
    return _find("method", name, entries("mixer", "synthesizer"))


def rebalancer(name: str) -> Entry:
    return _find("re-balancer", name, entries("rebalancer"))


def _find(kind: str, name: str, among: list[Entry]) -> Entry:
    spellings = {spelling: entry for entry in among for spelling in (entry.name, *entry.aliases)}
    return spellings[choose(kind, name, spellings)]


for _entry in (
    Entry(
        name="vanilla",
        title="Vanilla",
        kind="mixer",
        summary="Real images only, with the augmentation that every method gets",
        target="baselines.vanilla:Vanilla",
    ),
    Entry(
        name="cutmix",
        title="CutMix",
        kind="mixer",
        summary="Pastes a box from one image into another (Yun et al., 2019)",
        target="baselines.cutmix:CutMix",
        settings="baselines.settings:CutMixSettings",
    ),
    Entry(
        name="mixup",
        title="Mixup",
        kind="mixer",
        summary="Blends pairs of images and their labels (Zhang et al., 2018)",
        target="baselines.mixup:Mixup",
        settings="baselines.settings:MixupSettings",
    ),
    Entry(
        name="copies",
        title="Copies",
        kind="synthesizer",
        summary="Control: a pool of the same size and balance, made of the real source images",
        target="baselines.copies:Copies",
        settings="methods.settings:SynthesizerSettings",
    ),
    Entry(
        name="da-fusion",
        title="DA-Fusion",
        kind="synthesizer",
        summary="Textual inversion, then image-to-image (Trabucco et al., 2024)",
        target="baselines.da_fusion:DaFusion",
        settings="baselines.settings:DaFusionSettings",
        aliases=("difffusion",),
        uses_generator=True,
    ),
    Entry(
        name="sca",
        title="SCA",
        kind="synthesizer",
        summary="Salient concept-aware generation (arXiv 2510.15194)",
        target="sca.synthesizer:Sca",
        settings="sca.settings:ScaSettings",
        uses_generator=True,
    ),
    Entry(
        name="lws",
        title="LWS",
        kind="rebalancer",
        summary="Learns one scale for each class's logit (Kang et al., 2020)",
        target="baselines.lws:Lws",
        settings="baselines.settings:SecondStageSettings",
    ),
    Entry(
        name="crt",
        title="cRT",
        kind="rebalancer",
        summary="Trains the last layer anew on balanced batches (Kang et al., 2020)",
        target="baselines.crt:Crt",
        settings="baselines.settings:SecondStageSettings",
    ),
):
    register(_entry)
