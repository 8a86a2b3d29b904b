"""Real-Guidance (He et al., 2023): image-to-image with the class's name, and no training."""

from dataclasses import replace

from baselines.real_guidance_settings import RealGuidanceSettings
from methods.data.pools import Request
from methods.diffusion.editing import Editor
from methods.text.prompts import photo_of_class


class RealGuidance(Editor[RealGuidanceSettings]):
    @property
    def starts_from_noise(self) -> bool:
        return self.settings.strengths == (1,)

    def rewrite(self, request: Request) -> Request:
        return replace(request, prompt=photo_of_class(self.train.classes[request.target]))
