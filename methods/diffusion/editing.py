"""What image-to-image synthesizers have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from methods.contracts import Rendered, Synthesizer
from methods.data.pools import Request
from methods.diffusion.base import DiffusionBase
from methods.diffusion.sampler import Sampler
from methods.diffusion.views import latent_views, plain_views
from methods.seeds import pick, random_for
from methods.settings import EditSettings, Sampling


class Editor[E: EditSettings](Synthesizer[E]):
    """Noises each source to one of the settings' strengths, and draws it again from a prompt."""

    @property
    def starts_from_noise(self) -> bool:
        """Whether it is plain text-to-image. Even at a strength of 1, a source shows faintly."""
        return False

    def fitted_base(self, folder: Path) -> DiffusionBase:
        """Returns the generator, with whatever `fit` has learnt."""
        return DiffusionBase.load(self.generator)

    @abstractmethod
    def rewrite(self, request: Request) -> Request:
        """Returns the request with the method's prompt."""

    def weight(self, request: Request, strength: float) -> float:
        """The target class's share of the label."""
        return 1.0

    def refine(self, latents: Tensor, requests: Sequence[Request]) -> Tensor:
        """Returns the last latents of those requests as they should be decoded."""
        return latents

    def load(self, folder: Path, sampling: Sampling) -> None:
        self.sample = Sampler(self.fitted_base(folder), sampling)
        self.latents = latent_views(self.sample.base)

    def render(self, requests: Sequence[Request]) -> list[Rendered]:
        requests = [self.rewrite(request) for request in requests]
        strengths = [
            pick(random_for(r.seed, "strength"), self.settings.strengths) for r in requests
        ]
        sources = None
        if not self.starts_from_noise:
            (sources, _) = self.latents(plain_views(self.train, (r.source for r in requests)))
        prompts, seeds = [r.prompt for r in requests], [r.seed for r in requests]
        images = self.sample(
            prompts,
            seeds,
            sources=sources,
            strengths=strengths,
            refine=lambda latents, rows: self.refine(latents, [requests[i] for i in rows]),
        )
        weights = map(self.weight, requests, strengths, strict=True)
        return list(map(Rendered, requests, images, weights, strict=True))
