"""Real-Guidance (He et al., 2023): image-to-image with the class's name, and no training."""

from dataclasses import replace

from baselines.real_guidance_settings import RealGuidanceSettings
from methods.data.pools import Request
from methods.diffusion.editing import Editor
from methods.text.prompts import PLACE, photo_of, with_name


class RealGuidance(Editor[RealGuidanceSettings]):
    @property
    def starts_from_noise(self) -> bool:
        return self.settings.strengths == (1,)

    def rewrite(self, request: Request) -> Request:
        category = self.train.classes[request.target]
        return replace(request, prompt=with_name(photo_of(PLACE), category))
