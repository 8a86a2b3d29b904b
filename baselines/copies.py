"""The control that separates generation from re-sampling: each "new" image is its source."""

from collections.abc import Sequence
from dataclasses import replace

from methods.contracts import Rendered, Synthesizer
from methods.data.pools import Request
from methods.settings import SynthesizerSettings


class Copies(Synthesizer[SynthesizerSettings]):
    def render(self, requests: Sequence[Request]) -> list[Rendered]:
        return [
            Rendered(replace(request, prompt=""), self.train.pictures[request.source].open())
            for request in requests
        ]
