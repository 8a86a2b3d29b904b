"""Adapter training and textual inversion, in loops that encode everything at every step."""

import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from diffusers import DDPMScheduler
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import mse_loss, normalize
from torchvision.transforms.functional import to_tensor

from benchmarks.cli.speed.stock.common import DEVICE, Warm, autocast
from benchmarks.cli.speed.stock.sampling import load, square

Row = tuple[str, str]
"""A file and its caption."""


def _pixels(rows: Sequence[Row], size: int) -> Tensor:
    return torch.stack([to_tensor(square(file, size)) for file, _ in rows]).to(DEVICE)


def _denoiser(pipeline: Any, precision: str, size: int, official: bool) -> Callable[..., None]:
    """From rows, and any concepts, to gradients."""
    schedule = DDPMScheduler.from_config(pipeline.scheduler.config)
    unet, vae = pipeline.unet, pipeline.vae
    if official:
        unet.enable_gradient_checkpointing()
    for part in () if official else (unet, vae):
        part.to(memory_format=torch.channels_last)
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(DEVICE == "cpu")

    def backward(rows: Sequence[Row], **more: Any) -> None:
        with torch.no_grad():
            encoded = vae.encode(_pixels(rows, size).to(vae.dtype) * 2 - 1).latent_dist
        latents = encoded.sample().float() * vae.config.scaling_factor
        noise, times = torch.randn_like(latents), torch.randint(1000, (len(rows),), device=DEVICE)
        target = noise
        if schedule.config.prediction_type == "v_prediction":
            target = schedule.get_velocity(latents, noise, times)
        sizes = torch.tensor([[size, size, 0, 0, size, size]] * len(rows), device=DEVICE)
        # On a CPU the default kernel's backward pass is very slow, and would flatter us.
        with sdpa_kernel(SDPBackend.MATH) if DEVICE == "cpu" else nullcontext():
            with autocast(precision):
                captions = [caption for _, caption in rows]
                text, _, pooled, _ = pipeline.encode_prompt(
                    captions, do_classifier_free_guidance=False
                )
                extra = {"text_embeds": pooled, "time_ids": sizes, **more}
                noisy = schedule.add_noise(latents, noise, times)
                prediction = unet(noisy, times, text, added_cond_kwargs=extra).sample
            (loss := mse_loss(prediction.float(), target)).backward()
        if official:
            loss.item()  # The scripts read it for their progress bar.

    return backward


def train_adapter(
    *,
    model: str,
    precision: str,
    official: bool,
    adapter: str,
    embedder: str,
    size: int,
    rows: Sequence[Row],
    steps: int,
    batch: int,
    passes: int,
    warm: Warm,
) -> None:
    """One more step comes first, to warm up."""
    import open_clip

    pipeline = load(model, precision, adapter)
    clip = open_clip.create_model(f"local-dir:{embedder}", device=DEVICE).eval()
    for part in (pipeline.vae, pipeline.text_encoder, pipeline.text_encoder_2):
        part.requires_grad_(False)
    trained = []
    for name, weight in pipeline.unet.named_parameters():
        weight.requires_grad_(any(part in name for part in ("lora_", "_ip.", "encoder_hid_proj")))
        if weight.requires_grad:
            weight.data = weight.data.float()
            trained.append(weight)
    optimiser = torch.optim.AdamW(trained, 1e-5, fused=None if official else True)
    backward = _denoiser(pipeline, precision, size, official)
    for step in range(steps + 1):
        for _ in range(passes):
            drawn = random.choices(rows, k=batch)
            with torch.no_grad(), autocast(precision):
                seen = _pixels(drawn, clip.visual.preprocess_cfg["size"][0])
                concepts = normalize(clip.encode_image(seen))
            backward(drawn, image_embeds=[concepts[:, None, None]])
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        if not step:
            warm()


def invert(
    *,
    model: str,
    precision: str,
    official: bool,
    size: int,
    classes: Mapping[str, Sequence[str]],
    steps_per_class: int,
    images_per_class: int,
    classes_per_step: int,
    out: str,
) -> None:
    """`classes` has each new word's files. The official way is a whole run for each."""
    learnt: dict[str, dict[str, Tensor]] = {"": {}, "_2": {}}
    for words in [[word] for word in classes] if official else [list(classes)]:
        pipeline, tables = load(model, precision), {}
        for part in (pipeline.vae, pipeline.unet):
            part.requires_grad_(False)
        for suffix in learnt:
            tokenizer, encoder = (
                getattr(pipeline, n + suffix) for n in ("tokenizer", "text_encoder")
            )
            tokenizer.add_tokens(words)
            encoder.resize_token_embeddings(len(tokenizer), mean_resizing=False)
            encoder.float().requires_grad_(False)
            tables[suffix] = encoder.get_input_embeddings().requires_grad_(True).weight
        old = {suffix: table[: -len(words)].detach().clone() for suffix, table in tables.items()}
        optimiser = torch.optim.AdamW(tables.values(), 2e-3, fused=None if official else True)
        backward = _denoiser(pipeline, precision, size, official)
        together = min(classes_per_step, len(words))
        for _ in range(-(-steps_per_class * len(words) // together)):
            drawn = random.sample(words, together) * images_per_class
            backward([(random.choice(classes[word]), f"a photo of a {word}") for word in drawn])
            optimiser.step()
            optimiser.zero_grad()
            for suffix, table in tables.items():
                table.data[: -len(words)] = old[suffix]
        for suffix, table in tables.items():
            rows = (row.clone() for row in table.data[-len(words) :])
            learnt[suffix].update(zip(words, rows, strict=True))
    for suffix, vectors in learnt.items():
        save_file(vectors, Path(out, f"words{suffix}.safetensors"))
