"""Real-Guidance (He et al., 2023): image-to-image with the class's name, and no training."""

from dataclasses import replace

from baselines.real_guidance_settings import RealGuidanceSettings
from methods.data.pools import Request
from methods.diffusion.editing import Editor
from methods.text.prompts import photo_of


class RealGuidance(Editor[RealGuidanceSettings]):
    def rewrite(self, request: Request) -> Request:
        return replace(request, prompt=photo_of(self.train.classes[request.target].name))
