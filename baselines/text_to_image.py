"""A control: what the generator draws from a class's name alone, having seen none of its photos."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from baselines.text_to_image_settings import TextToImageSettings
from methods.contracts import Rendered, Synthesizer
from methods.data.images import Category
from methods.data.pools import Request
from methods.diffusion.base import DiffusionBase
from methods.diffusion.sampler import Sampler
from methods.settings import Sampling
from methods.text.captions import with_class_name


class TextToImage[S: TextToImageSettings](Synthesizer[S]):
    def fitted_base(self, folder: Path) -> DiffusionBase:
        return DiffusionBase.load(self.generator)

    def prompt_for(self, request: Request, category: Category) -> str:
        """Half of the run's prompts say only "bird", and here nothing else carries the class."""
        return with_class_name(request.prompt, category)

    def load(self, folder: Path, sampling: Sampling) -> None:
        self.sample = Sampler(self.fitted_base(folder), sampling)

    def render(self, requests: Sequence[Request]) -> list[Rendered]:
        classes = self.train.classes
        named = [replace(r, prompt=self.prompt_for(r, classes[r.target])) for r in requests]
        images = self.sample([r.prompt for r in named], [r.seed for r in named])
        return list(map(Rendered, named, images, strict=True))
