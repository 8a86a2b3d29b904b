"""The control that separates generation from re-sampling: each "new" image is its source."""

from collections.abc import Sequence
from dataclasses import replace

from methods.contracts import Rendered, Synthesizer
from methods.data.images import load
from methods.data.pools import Request
from methods.settings import SynthesizerSettings

CROP = 256
"""Copies keep all the detail that crops of this size need. Whole photos would not fit in memory."""


class Copies(Synthesizer[SynthesizerSettings]):
    needs_label = False

    def render(self, requests: Sequence[Request]) -> list[Rendered]:
        return [
            Rendered(replace(request, prompt=""), load(self.train.pictures[request.source], CROP))
            for request in requests
        ]
