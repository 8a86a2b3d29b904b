"""DataDream (Kim et al., 2024), dataset-wise: LoRA on the U-Net and the text encoder."""

from pathlib import Path

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn

from baselines.datadream_settings import DataDreamSettings
from baselines.text_to_image import TextToImage
from methods.data.images import Category
from methods.data.mixture import real_batch
from methods.data.pools import Request
from methods.diffusion.base import Condition, DiffusionBase, add_lora
from methods.diffusion.denoising import train_denoiser
from methods.diffusion.views import latent_views, random_views
from methods.seeds import random_for, stable_seed
from methods.text.prompts import photo_of_class
from methods.weights import load_weights, save_weights

LORA = "lora.safetensors"
TEXT_ATTENTION = ["q_proj", "k_proj", "v_proj", "out_proj"]


class DataDream(TextToImage[DataDreamSettings]):
    def _build(self) -> tuple[DiffusionBase, nn.ModuleList]:
        base, rank = DiffusionBase.load(self.generator), self.settings.lora_rank
        add_lora(base.unet, rank)
        for encoder in base.text_encoders:
            lora = LoraConfig(r=rank, lora_alpha=rank, target_modules=TEXT_ATTENTION)
            inject_adapter_in_model(lora, encoder)
        trained = nn.ModuleList([base.unet, *base.text_encoders])
        for weight in (weight for weight in trained.parameters() if weight.requires_grad):
            weight.data = weight.data.float()  # peft gives it the type of the layer that it is on.
        return base, trained

    def fit(self, seed: int, folder: Path) -> None:
        train, settings, recipe = self.train, self.settings, self.settings.training
        torch.manual_seed(stable_seed(seed, "lora weights"))
        base, trained = self._build()
        latents = latent_views(base)

        def batch_at(step: int, rows: slice) -> tuple[Tensor, Condition]:
            indices = real_batch(train, recipe.batch_size, seed, step, settings.balanced)[rows]
            rng = random_for(seed, "datadream", step, rows.start)
            moments, sizes = latents(random_views(train, indices, 2, rng))
            prompts = [photo_of_class(train.classes[train.labels[i]]) for i in indices]
            return moments, Condition(*base.encode_text(prompts), sizes)

        steps = recipe.steps_for(len(train))
        train_denoiser("LoRA", base, trained, batch_at, recipe, steps=steps, seed=seed)
        save_weights(trained, folder / LORA)

    def fitted_base(self, folder: Path) -> DiffusionBase:
        base, trained = self._build()
        load_weights(trained, folder / LORA)
        return base

    def prompt_for(self, request: Request, category: Category) -> str:
        return photo_of_class(category)
