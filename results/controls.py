"""Two controls between `copies` and a generator, which show where photos lose their worth.

Each gives back its source, having lost only what no generator of that size and VAE could keep.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image

from methods.contracts import Rendered, Synthesizer
from methods.data.images import load_square
from methods.data.pixels import to_pixels
from methods.data.pools import Request
from methods.diffusion.base import DiffusionBase
from methods.settings import Sampling, SynthesizerSettings


class Shrunk(Synthesizer[SynthesizerSettings]):
    title = "Copies at the generator's size"
    uses_generator = True

    def through(self, image: Image.Image) -> Image.Image:
        return image

    def render(self, requests: Sequence[Request]) -> list[Rendered]:
        sources = (self.train.pictures[request.source] for request in requests)
        images = (self.through(load_square(source, self.generator.size)) for source in sources)
        unprompted = (replace(request, prompt="") for request in requests)
        return list(map(Rendered, unprompted, images, strict=True))


class Reconstructed(Shrunk):
    title = "Copies through the VAE"

    def load(self, folder: Path, sampling: Sampling) -> None:
        self.base = DiffusionBase.load(self.generator)

    def through(self, image: Image.Image) -> Image.Image:
        mean, _ = self.base.encode_pixels(to_pixels([image])).chunk(2, dim=1)
        return self.base.decode(mean * self.base.vae.config.scaling_factor)[0]
