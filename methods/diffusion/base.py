"""A latent diffusion model in SDXL's layout, real or miniature."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from diffusers import DDPMScheduler, StableDiffusionXLPipeline
from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution
from PIL import Image
from torch import Tensor

from methods import hardware
from methods.data.memo import Memo
from methods.data.pixels import to_images
from methods.settings import GeneratorSettings
from methods.workspace import locate


@dataclass(frozen=True)
class Condition:
    """All that the U-Net is told about a batch."""

    text: Tensor  # [batch, tokens, width]
    pooled: Tensor  # [batch, pooled width]
    sizes: Tensor  # [batch, 6]: original height and width, crop top and left, target size
    image: Tensor | None = None  # [batch, tokens, width], for a U-Net with decoupled attention

    def without_text(self, dropped: Tensor) -> "Condition":
        """SDXL's null text is all zeros."""
        kept = (~dropped).to(self.text.device)
        text, pooled = self.text * kept[:, None, None], self.pooled * kept[:, None]
        return Condition(text, pooled, self.sizes, self.image)

    def followed_by(self, other: "Condition") -> "Condition":
        image = None
        if self.image is not None and other.image is not None:
            image = torch.cat([self.image, other.image])
        return Condition(
            torch.cat([self.text, other.text]),
            torch.cat([self.pooled, other.pooled]),
            torch.cat([self.sizes, other.sizes]),
            image,
        )


class DiffusionBase:
    """The parts of a pipeline, frozen until a method says otherwise."""

    def __init__(self, pipeline: StableDiffusionXLPipeline, size: int) -> None:
        self.size = size
        self.pipeline = pipeline.to(hardware.device())
        self.unet, self.vae = pipeline.unet, pipeline.vae
        self.tokenizers = (pipeline.tokenizer, pipeline.tokenizer_2)
        self.text_encoders = (pipeline.text_encoder, pipeline.text_encoder_2)
        self.noise_schedule = DDPMScheduler.from_config(pipeline.scheduler.config)
        for part in (self.unet, self.vae, *self.text_encoders):
            part.requires_grad_(False).eval()
        for part in (self.unet, self.vae):
            part.to(memory_format=torch.channels_last)
        self.remembered_text = Memo(self.encode_text)

    @classmethod
    def load(cls, settings: GeneratorSettings) -> "DiffusionBase":
        pipeline = StableDiffusionXLPipeline.from_pretrained(
            locate(settings.model), dtype=torch.float32, use_safetensors=True, add_watermarker=False
        )
        return cls(pipeline, settings.size)

    def save(self, folder: Path, dtype: torch.dtype = torch.float32) -> None:
        for part in (self.unet, self.vae, *self.text_encoders):
            # Module's own `to`, as diffusers' warns; safetensors refuses channels-last.
            torch.nn.Module.to(part, dtype).to(memory_format=torch.contiguous_format)
        for part in (self.pipeline, self.unet, self.vae):
            part.register_to_config(_name_or_path="")  # it would name a folder of this machine
        self.pipeline.save_pretrained(folder)

    def encode_text(self, prompts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Both encoders' penultimate states side by side, and the second's pooled vector."""
        states = []
        for tokenizer, encoder in zip(self.tokenizers, self.text_encoders, strict=True):
            ids = tokenizer(
                list(prompts), padding="max_length", truncation=True, return_tensors="pt"
            ).input_ids
            with hardware.autocast():
                output = encoder(ids.to(hardware.device()), output_hidden_states=True)
            states.append(output.hidden_states[-2])
        return torch.cat(states, -1), output.text_embeds

    def encode_pixels(self, pixels: Tensor) -> Tensor:
        """The mean and log variance of each image's latent, stacked along the channels."""
        with torch.no_grad(), hardware.autocast():
            return self.vae.encode(pixels * 2 - 1).latent_dist.parameters.float()

    def draw_latents(self, moments: Tensor, noise: list[torch.Generator] | None = None) -> Tensor:
        return DiagonalGaussianDistribution(moments).sample(noise) * self.vae.config.scaling_factor

    def decode(self, latents: Tensor) -> list[Image.Image]:
        with torch.no_grad(), hardware.autocast():
            pixels = self.vae.decode(latents / self.vae.config.scaling_factor).sample
        if not pixels.isfinite().all():
            raise FloatingPointError("The generator produced pixels that are not numbers.")
        return to_images(pixels.float() / 2 + 0.5)

    def predict(self, latents: Tensor, timesteps: Tensor, condition: Condition) -> Tensor:
        extra: dict[str, object] = {"text_embeds": condition.pooled, "time_ids": condition.sizes}
        if condition.image is not None:
            extra["image_embeds"] = [condition.image]
        with hardware.autocast():
            output = self.unet(latents, timesteps, condition.text, added_cond_kwargs=extra)
        return output.sample.float()


def uncropped(count: int, size: int) -> Tensor:
    """The size conditioning of whole square images."""
    return torch.tensor([[size, size, 0, 0, size, size]] * count, device=hardware.device()).float()
