"""Finds a suite by what the user typed: a built-in one, or a protocol of the user's."""

from typing import Any

from benchmarks.stages.metrics import METRICS
from benchmarks.suites.conventional import Conventional
from benchmarks.suites.fewshot import FewShot
from benchmarks.suites.longtail import LongTail
from benchmarks.suites.ood import OutOfDistribution
from benchmarks.suites.quality import Ablation, Quality
from benchmarks.suites.suite import Protocol, Suite
from benchmarks.suites.sweep import Sweep
from benchmarks.suites.vlm import VisionLanguage
from methods.errors import InputError, choose, plain
from methods.loading import installed, load_plug_in, name_of, plug_in_target

PROTOCOL_GROUP = "sca_bench.protocols"
PROTOCOLS = (Conventional, FewShot, LongTail, OutOfDistribution, VisionLanguage)
STUDIES = (Sweep, Quality, Ablation)
SUITES: dict[str, Suite[Any]] = {suite.name: suite() for suite in (*PROTOCOLS, *STUDIES)}


def find_suite(text: str) -> Suite[Any]:
    """Returns the suite of that name, or the protocol at `file.py:Class`."""
    if target := plug_in_target(text):
        return _plug_in(target)
    name = choose("suite", text, [*SUITES, *installed(PROTOCOL_GROUP)])
    return SUITES.get(name) or _plug_in(installed(PROTOCOL_GROUP)[name], name)


def recorded_suite(name: str) -> Suite[Any]:
    """The suite that a record names. A plug-in is not loaded, since reports run no user's code."""
    return SUITES.get(name) or _named(Protocol(), name)


def _plug_in(target: str, name: str | None = None) -> Protocol[Any]:
    cls = load_plug_in(target)
    if not (isinstance(cls, type) and issubclass(cls, Protocol)):
        raise InputError(f"{target} is no protocol. Derive it from benchmarks.api.Protocol.")
    # It never inherits a built-in protocol's name, under which its results would be reported.
    protocol = _named(cls(), name or vars(cls).get("name") or name_of(cls))
    protocol.title, protocol.source = vars(cls).get("title", protocol.title), target
    if plain(protocol.name) in map(plain, SUITES):
        raise InputError(f"There is a suite called '{protocol.name}' already. Rename yours.")
    protocol.columns = tuple(choose("metric", column, METRICS) for column in protocol.columns)
    return protocol


def _named(protocol: Protocol[Any], name: str) -> Protocol[Any]:
    protocol.name, protocol.title = name, f"Accuracy (%) under {name}"
    return protocol
