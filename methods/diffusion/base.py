"""A latent diffusion model in SDXL's or SD 1.5's layout, real or miniature."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from diffusers import (
    AutoencoderTiny,
    DDPMScheduler,
    DiffusionPipeline,
    StableDiffusionXLPipeline,
    UNet2DConditionModel,
)
from diffusers.models.attention import BasicTransformerBlock
from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution
from diffusers.models.resnet import ResnetBlock2D
from diffusers.utils import logging
from peft import LoraConfig
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor

from methods import hardware
from methods.compiling import compiled, is_worthwhile
from methods.data.encoding_cache import EncodingCache
from methods.data.pixels import to_images
from methods.diffusion.attention import Attend, Context, attentions, fuse_projections
from methods.model_files import files_of, needs_half, pipeline_class
from methods.settings import Choice, GeneratorSettings, ModelSettings
from methods.workspace import locate

LARGE_FROM = 256
"""From this size on, a batch needs gigabytes in the VAE."""
ROOMY = 44 * 2**30
"""A GPU with this much holds SDXL's activations for a micro-batch of 8."""


@dataclass(frozen=True)
class Condition:
    """All that the U-Net is told about a batch. SD 1.5's ignores `pooled` and `sizes`."""

    text: Tensor  # [batch, tokens, width]
    pooled: Tensor  # [batch, pooled width]
    sizes: Tensor  # [batch, 6]: original height and width, crop top and left, target size
    image: Tensor | None = None  # [batch, tokens, width], for a U-Net with decoupled attention

    @property
    def context(self) -> Context:
        return self.text if self.image is None else (self.text, [self.image])

    def to(self, dtype: torch.dtype) -> Condition:
        """The sizes stay exact."""
        image = None if self.image is None else self.image.to(dtype)
        return Condition(self.text.to(dtype), self.pooled.to(dtype), self.sizes, image)

    def followed_by(self, other: Condition) -> Condition:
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

    def __init__(self, pipeline: DiffusionPipeline, size: int, compile: Choice = False) -> None:
        self.size, self.compile = size, compile
        # This is what is saved, since running it rounds it.
        self._exact_vae = pipeline.vae.state_dict()
        self.pipeline = pipeline.to(hardware.device())
        self.unet, self.vae = pipeline.unet, pipeline.vae
        self.is_xl = isinstance(pipeline, StableDiffusionXLPipeline)
        suffixes = ("", "_2") if self.is_xl else ("",)
        self.tokenizers = [getattr(pipeline, f"tokenizer{suffix}") for suffix in suffixes]
        self.text_encoders = [getattr(pipeline, f"text_encoder{suffix}") for suffix in suffixes]
        self.noise_schedule = DDPMScheduler.from_config(pipeline.scheduler.config)
        for part in (self.unet, self.vae, *self.text_encoders):
            part.requires_grad_(False).eval()
        for part in (self.unet, self.vae):
            part.to(memory_format=torch.channels_last)
        for attention in attentions(self.unet, "attn1", "attn2"):
            attention.set_processor(Attend())
        if hardware.device().type == "cpu":  # There, channels-last group norm is far slower.
            for layer in (m for m in self.unet.modules() if isinstance(m, torch.nn.GroupNorm)):
                layer.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
        self.vae_batch = 1 if size >= LARGE_FROM and hardware.memory() < ROOMY else 8
        self.remembered_text = EncodingCache(self.encode_text)
        self.is_cast = False
        self.tiny_vae: AutoencoderTiny | None = None
        """If set, it decodes in place of the VAE."""

    @classmethod
    def load(cls, settings: GeneratorSettings, exact: bool = False) -> DiffusionBase:
        """`exact` keeps every weight in float32, for a method that trains them all."""
        pipeline = load_pipeline(settings, torch.float32)
        if not exact:
            _shrink_before_moving(pipeline)
        recompute = settings.gradient_checkpointing
        if hardware.memory() < ROOMY if recompute == "auto" else recompute:
            pipeline.unet.enable_gradient_checkpointing()
        return cls(pipeline, settings.size, settings.compile)

    def freeze(self, distilled: ModelSettings | None = None) -> None:
        """Merges LoRA and any `distilled` one, and casts the weights. It can then only sample."""
        if getattr(self.unet, "peft_config", None):
            self.unet.fuse_lora()
            self.unet.unload_lora()
        if distilled:
            self.pipeline.load_lora_weights(locate(distilled.model), weight_name=distilled.files[0])
            self.pipeline.fuse_lora()
            self.pipeline.unload_lora_weights()
        torch.nn.Module.to(self.unet, hardware.dtype())
        fuse_projections(self.unet)
        for encoder in self.text_encoders:
            hardware.shrink_frozen(encoder)
        self.is_cast = True

    def sped_up(self, passes: int) -> AbstractContextManager[bool]:
        """Compiles the U-Net if that many forward passes repay it, and yields whether it did."""
        kinds = (BasicTransformerBlock, ResnetBlock2D)
        wanted = is_worthwhile(self.compile, self.unet, passes)
        layers = (*self.unet.modules(), *self.vae.decoder.modules()) if wanted else ()
        return compiled([layer for layer in layers if isinstance(layer, kinds)])

    def save(self, folder: Path, dtype: torch.dtype = torch.float32) -> None:
        for part in (self.unet, self.vae, *self.text_encoders):
            # Module's own `to`, as diffusers' warns; safetensors refuses channels-last.
            torch.nn.Module.to(part, dtype).to(memory_format=torch.contiguous_format)
        self.vae.load_state_dict(self._exact_vae)
        for part in (self.pipeline, self.unet, self.vae):
            part.register_to_config(_name_or_path="")  # It would name a folder of this machine.
        self.pipeline.save_pretrained(folder)

    def encode_text(self, prompts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Each token's state, and the pooled vector.

        SDXL reads both encoders' penultimate states side by side. SD 1.5 reads its one's last.
        """
        outputs = []
        for tokenizer, encoder in zip(self.tokenizers, self.text_encoders, strict=True):
            ids = tokenizer(
                list(prompts), padding="max_length", truncation=True, return_tensors="pt"
            ).input_ids
            with hardware.autocast():
                outputs.append(encoder(ids.to(hardware.device()), output_hidden_states=True))
        if not self.is_xl:
            return outputs[0].last_hidden_state, outputs[0].pooler_output
        return torch.cat([out.hidden_states[-2] for out in outputs], -1), outputs[1].text_embeds

    def without_text(self, condition: Condition, dropped: Tensor) -> Condition:
        """The null text is all zeros in SDXL, and the empty prompt's encoding in SD 1.5."""
        text, pooled = torch.zeros_like(condition.text), torch.zeros_like(condition.pooled)
        if not self.pipeline.config.get("force_zeros_for_empty_prompt"):
            text, pooled = self.encode_text([""])
        dropped = dropped.to(text.device)
        text = torch.where(dropped[:, None, None], text, condition.text)
        pooled = torch.where(dropped[:, None], pooled, condition.pooled)
        return replace(condition, text=text, pooled=pooled)

    @torch.no_grad()
    def encode_pixels(self, pixels: Tensor) -> Tensor:
        """The mean and log variance of each image's latent, stacked along the channels."""
        with self._vae() as dtype:
            return self.vae.encode((pixels * 2 - 1).to(dtype)).latent_dist.parameters.float()

    @contextmanager
    def _vae(self) -> Iterator[torch.dtype]:
        """SDXL's overflows in float16. bf16 has the range of float32."""
        dtype = torch.bfloat16 if hardware.dtype() == torch.bfloat16 else torch.float32
        if self.vae.decoder.conv_in.weight.dtype != dtype:
            torch.nn.Module.to(self.vae, dtype)
        with hardware.full_precision():
            yield dtype

    def draw_latents(self, moments: Tensor, noise: list[torch.Generator] | None = None) -> Tensor:
        return DiagonalGaussianDistribution(moments).sample(noise) * self.vae.config.scaling_factor

    def decode_pixels(self, latents: Tensor) -> Tensor:
        """From about 0 to 1. Gradients pass through it."""
        with self._vae() as dtype:
            vae: Any = torch.nn.Module.to(self.tiny_vae, dtype) if self.tiny_vae else self.vae
            scaled = (latents / vae.config.scaling_factor).to(dtype)
            parts = scaled.split(self.vae_batch) if self.size >= LARGE_FROM else [scaled]
            return torch.cat([vae.decode(part).sample for part in parts]).float() / 2 + 0.5

    @torch.no_grad()
    def decode(self, latents: Tensor) -> list[Image.Image]:
        return checked_images(
            self.decode_pixels(latents), "VAE" if latents.isfinite().all() else "U-Net"
        )

    def predict(self, latents: Tensor, timesteps: Tensor, condition: Condition) -> Tensor:
        # Once the U-Net is cast for sampling, autocast would only run its norms in float32.
        if self.is_cast:
            latents, condition = latents.to(hardware.dtype()), condition.to(hardware.dtype())
        extra: dict[str, object] = {"text_embeds": condition.pooled, "time_ids": condition.sizes}
        if condition.image is not None:
            extra["image_embeds"] = [condition.image]
        with hardware.full_precision() if self.is_cast else hardware.autocast():
            output = self.unet(latents, timesteps, condition.text, added_cond_kwargs=extra)
        return output.sample.float()


def _shrink_before_moving(pipeline: DiffusionPipeline) -> None:
    """Casts the layers that stay frozen, so that SDXL reaches the GPU as 9 GB and not 14.

    The U-Net's attention stays exact for now, since a LoRA's small changes are added to it.
    """
    exact = {m for block in attentions(pipeline.unet, "attn1", "attn2") for m in block.modules()}
    parts = (
        part for name, part in pipeline.components.items() if name.startswith(("unet", "text"))
    )
    for layer in (layer for part in parts for layer in part.modules() if layer not in exact):
        if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):
            layer.to(hardware.dtype())


def load_tiny_vae(settings: ModelSettings) -> AutoencoderTiny:
    file = Path(locate(settings.model), settings.files[0])
    vae = AutoencoderTiny.from_config(AutoencoderTiny.load_config(file.parent))
    vae.load_state_dict(load_file(file))
    return vae.requires_grad_(False).eval().to(hardware.device())


def load_pipeline(settings: GeneratorSettings, dtype: torch.dtype) -> DiffusionPipeline:
    folder = Path(locate(settings.model))
    # Neither a watermark nor a checker's black square belongs in a training image.
    options: dict[str, object] = {"add_watermarker": False}
    if "XL" not in pipeline_class(folder):
        options = dict.fromkeys(("safety_checker", "feature_extractor"))
        options["requires_safety_checker"] = False
    variant = "fp16" if needs_half(files_of(folder)) else None
    with _without_bars():
        return DiffusionPipeline.from_pretrained(
            folder, dtype=dtype, use_safetensors=True, variant=variant, **options
        )


@contextmanager
def _without_bars() -> Iterator[None]:
    """A stage may run in the command's own process, where they would be drawn over its bars."""
    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if had_bars:
            logging.enable_progress_bar()


def add_lora(unet: UNet2DConditionModel, rank: int) -> None:
    """Adds LoRA to the query, key, value and output of every attention, at a scale of 1."""
    targets = ["to_q", "to_k", "to_v", "to_out.0"]
    unet.add_adapter(LoraConfig(r=rank, lora_alpha=rank, target_modules=targets))


def checked_images(pixels: Tensor, maker: str) -> list[Image.Image]:
    if not pixels.isfinite().all():
        raise FloatingPointError(
            f"The {maker} produced values that are not numbers. Set precision=float32; if they "
            "remain, its weights are damaged."
        )
    images = to_images(pixels)
    if any(image.getcolors(1) for image in images):
        raise FloatingPointError(
            "The generator produced a blank image, all of one colour. Lower sampling.guidance "
            "or the method's learning rate, or set precision=float32."
        )
    return images


def uncropped(count: int, size: int) -> Tensor:
    """The size conditioning of whole square images."""
    return torch.tensor([[size, size, 0, 0, size, size]] * count, device=hardware.device()).float()
