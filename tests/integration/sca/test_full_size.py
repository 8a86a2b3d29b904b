"""SCA's parts at SDXL's true size, without its weights."""

import time
from dataclasses import replace

import pytest
import torch
from diffusers import AutoencoderKL, UNet2DConditionModel

from benchmarks.cli.speed.random_sdxl import UNET, VAE, random_sdxl
from benchmarks.reporting.measuring import measure
from methods.data.encoding_cache import EncodingCache
from methods.diffusion.base import DiffusionBase
from methods.diffusion.sampler import Sampler
from methods.settings import GeneratorSettings
from methods.workspace import current, working_in
from sca.adapter import Adapter, _projector
from sca.adapter_training import AdapterTraining
from sca.settings import AdapterSettings

PARTS = {"projector.": 71_820_544, "_ip.": 340_787_200, ".lora_": 46_448_640}


def counts(adapter, chosen):
    weights = [(name, weight) for name, weight in adapter.named_parameters() if chosen(weight)]
    found = {part: sum(w.numel() for name, w in weights if part in name) for part in PARTS}
    return found, sum(weight.numel() for _, weight in weights) - sum(found.values())


def test_the_parts_have_the_sizes_that_the_papers_appendix_implies(configure):
    with torch.device("meta"):
        unet = UNet2DConditionModel(**UNET).requires_grad_(False)
        adapter = Adapter(unet, 768, configure(profile="paper").sca.adapter)
    assert counts(adapter, lambda weight: True) == (PARTS, 2_567_463_684)
    assert counts(adapter, lambda weight: weight.requires_grad) == (PARTS, 0)


def test_the_estimate_counts_sdxls_arithmetic(tmp_path):
    with torch.device("meta"):
        UNet2DConditionModel(**UNET).save_config(tmp_path / "unet")
        AutoencoderKL(**VAE).save_config(tmp_path / "vae")
    size = measure(GeneratorSettings(model=str(tmp_path), size=512))
    assert size.flop == pytest.approx(1.59e12, rel=0.01)


@pytest.mark.slow
def test_one_training_step_and_one_sampling_step_at_full_size(configure, birds, monkeypatch):
    """With a GPU, this runs the paper's batch and prints its time and memory."""
    on_gpu, config = torch.cuda.is_available(), configure(profile="paper")
    recipe = config.sca.adapter.training.changed(epochs=0, min_steps=2 if on_gpu else 1)
    if not on_gpu:
        recipe = recipe.changed(batch_size=2, micro_batch=1)
    settings, step, graded = config.sca.adapter.changed(training=recipe), torch.optim.AdamW.step, []
    with working_in(replace(current(), precision="auto" if on_gpu else "bfloat16")):
        base = DiffusionBase(random_sdxl(), 512)
        base.unet.enable_gradient_checkpointing()
        adapter = Adapter(base.unet, 768, settings)
        for weight in adapter.parameters():
            if weight.requires_grad:  # as they are when the base is loaded in float32
                weight.data = weight.data.float()

        def watched_step(optimiser):
            graded.append(counts(adapter, lambda weight: weight.grad is not None))
            return step(optimiser)

        monkeypatch.setattr(torch.optim.AdamW, "step", watched_step)
        concepts = EncodingCache(lambda views: (torch.randn(len(views), 768) / 768**0.5,))
        before, started = adapter.projector.latents.clone(), time.perf_counter()
        AdapterTraining(base, adapter, concepts, birds, settings, 0).run()
        print(f"\n{recipe.images_for(0)} training images: {time.perf_counter() - started:.1f} s")
        assert graded[0] == (PARTS, 0) and not adapter.projector.latents.equal(before)

        sample, started = Sampler(base, config.sampling.changed(steps=1)), time.perf_counter()
        with torch.no_grad():
            tokens = adapter.tokens(torch.stack([adapter.null_concept, -adapter.null_concept]))
        (image,) = sample(["a bird"], [0], image_tokens=tokens[1:], null_tokens=tokens[:1])
        print(f"One guided step and decoding: {time.perf_counter() - started:.1f} s")
    assert image.size == (512, 512)
    if on_gpu:
        print(f"Peak: {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB")
        assert torch.cuda.max_memory_allocated() < 22 * 2**30


@pytest.mark.parametrize(
    ("width", "heads", "context", "parameters"),
    [(768, 12, 768, 29_918_208), (1280, 20, 2048, 82_961_664)],
)
def test_the_resampler_is_ip_adapters(width, heads, context, parameters):
    with torch.device("meta"):
        resampler = _projector(1280, context, AdapterSettings(width=width, heads=heads))
    assert sum(weight.numel() for weight in resampler.parameters()) == parameters
