"""Our sampler against the stock diffusers pipelines."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import diffusers
import pytest
import torch
from diffusers import StableDiffusionXLImg2ImgPipeline
from peft import LoraConfig
from safetensors.torch import save_file
from transformers import CLIPTextModel, CLIPTokenizer

from baselines.diff_mix_settings import WordsAndLora
from benchmarks.api import Augmenter
from benchmarks.engine.spec import MethodRef
from methods import registry
from methods.data.pixels import to_pixels
from methods.data.pools import Request
from methods.diffusion.base import DiffusionBase
from methods.diffusion.sampler import Sampler
from methods.diffusion.tokens import add_class_words
from methods.diffusion.views import size_condition
from methods.settings import GeneratorSettings, Sampling
from methods.text.prompts import class_word
from methods.workspace import current, working_in
from tests.helpers.sampling import PROMPTS, SEEDS, gap, stock, stock_images

GENERATOR = GeneratorSettings(model="miniature-sdxl", size=32)
# Euler is real SDXL's, and the ancestral one draws noise at every step.
SCHEDULERS = ["DPMSolverMultistep", "EulerDiscrete", "EulerAncestralDiscrete", "DDIM"]


def use(scheduler, *pipelines):
    for pipeline in pipelines:
        kind = getattr(diffusers, f"{scheduler}Scheduler")
        pipeline.scheduler = kind.from_config(pipeline.scheduler.config, timestep_spacing="leading")


@pytest.mark.parametrize("guidance", [1.0, 5.0])
@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_text_to_image_matches_the_stock_pipeline(scheduler, guidance):
    base, pipeline = DiffusionBase.load(GENERATOR), stock()
    use(scheduler, base.pipeline, pipeline)
    ours = Sampler(base, Sampling(steps=6, guidance=guidance, batch_size=2))(PROMPTS, SEEDS)
    theirs = stock_images(pipeline, PROMPTS, num_inference_steps=6, guidance_scale=guidance)
    assert gap(ours, theirs) <= 2
    assert gap(ours[:1], theirs[1:2]) > 50


@pytest.mark.parametrize(
    ("strength", "scales"), [(1.0, [1, 1, 5, 5, 5, 5, 1, 1]), (0.5, [5, 5, 1, 1])]
)
def test_a_guidance_interval_matches_a_stock_pipeline_whose_scale_is_changed(
    strength, scales, birds
):
    base, pipeline = DiffusionBase.load(GENERATOR), stock(StableDiffusionXLImg2ImgPipeline)
    source = birds.pictures[0].open()
    settings = Sampling(steps=8, guidance=5, guidance_interval=(0.25, 0.75))
    moments = base.encode_pixels(to_pixels([source] * 3))
    ours = Sampler(base, settings)(PROMPTS, SEEDS, sources=moments, strengths=[strength] * 3)

    def set_next_scale(pipeline, step, timestep, tensors):
        # At exactly 1, the pipeline would drop the unguided half of its batch.
        pipeline._guidance_scale = [*scales, 1][step + 1] + 1e-6
        return tensors

    options = {"image": source, "strength": strength, "num_inference_steps": 8}
    first = {"guidance_scale": scales[0] + 1e-6, "callback_on_step_end": set_next_scale}
    assert gap(ours, stock_images(pipeline, PROMPTS, **options, **first)) <= 2
    assert gap(ours, stock_images(pipeline, PROMPTS, **options, guidance_scale=5)) > 5
    assert settings.passes == 12


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_image_to_image_matches_the_stock_pipeline(scheduler, birds):
    base, pipeline = DiffusionBase.load(GENERATOR), stock(StableDiffusionXLImg2ImgPipeline)
    use(scheduler, base.pipeline, pipeline)
    sources, strengths = [birds.pictures[i].open() for i in (0, 20, 40)], [0.3, 1.0, 0.3]
    moments = base.encode_pixels(to_pixels(sources))
    sample = Sampler(base, Sampling(steps=8, guidance=3))
    ours = sample(PROMPTS, SEEDS, sources=moments, strengths=strengths)
    each = [{"image": i, "strength": s} for i, s in zip(sources, strengths, strict=True)]
    theirs = stock_images(pipeline, PROMPTS, each, num_inference_steps=8, guidance_scale=3)
    assert gap(ours, theirs) <= 2


def test_fused_lora_matches_the_stock_pipeline_with_it_unfused():
    base, pipeline = DiffusionBase.load(GENERATOR), stock()
    options = {"num_inference_steps": 4, "guidance_scale": 2}
    without = stock_images(pipeline, PROMPTS, **options)
    for unet in (base.unet, pipeline.unet):
        torch.manual_seed(0)
        unet.add_adapter(LoraConfig(r=4, target_modules=["to_v"], init_lora_weights=False))
    ours = Sampler(base, Sampling(steps=4, guidance=2))(PROMPTS, SEEDS)
    assert gap(ours, stock_images(pipeline, PROMPTS, **options)) <= 2
    assert gap(ours, without) > 10


@pytest.fixture
def distilled(tmp_path):
    """A LoRA in Kohya's format, as the published ones are, and a tiny decoder."""
    torch.manual_seed(0)
    weights = {}
    for name, layer in stock().unet.named_modules():
        if name.endswith(("to_q", "to_v", "ff.net.2", "conv1")):
            key, kernel = f"lora_unet_{name.replace('.', '_')}", layer.weight.shape[2:]
            weights[f"{key}.lora_down.weight"] = torch.randn(2, *layer.weight.shape[1:]) / 8
            up = torch.randn(len(layer.weight), 2, *(1 for _ in kernel)) / 8
            weights |= {f"{key}.lora_up.weight": up, f"{key}.alpha": torch.tensor(1.0)}
    save_file(weights, tmp_path / "lora.safetensors")
    sizes = {f"{side}_block_out_channels": (8,) * 3 for side in ("encoder", "decoder")}
    sizes |= {f"num_{side}_blocks": (1,) * 3 for side in ("encoder", "decoder")}
    diffusers.AutoencoderTiny(latent_channels=8, **sizes).save_pretrained(tmp_path)
    files = {"lora": "lora.safetensors", "decoder": "diffusion_pytorch_model.safetensors"}
    return {
        key: {"library": "files", "model": str(tmp_path), "files": [f]} for key, f in files.items()
    }


@pytest.mark.parametrize(
    ("solver", "guidance", "scheduler", "options"),
    [
        ("euler-trailing", 0, "EulerDiscrete", {"timestep_spacing": "trailing"}),
        ("lcm", 1.5, "LCM", {}),
        ("dpm++-karras", 3, "DPMSolverMultistep", {"use_karras_sigmas": True}),
    ],
)
def test_a_distilled_lora_beside_ours_matches_the_stock_pipeline(
    solver, guidance, scheduler, options, distilled, tmp_path
):
    base, pipeline = DiffusionBase.load(GENERATOR), stock()
    for unet in (base.unet, pipeline.unet):
        torch.manual_seed(0)
        unet.add_adapter(LoraConfig(r=4, target_modules=["to_v"], init_lora_weights=False))
    kind = getattr(diffusers, f"{scheduler}Scheduler")
    pipeline.scheduler = kind.from_config(pipeline.scheduler.config, **options)
    if guidance != 1.5:  # The true VAE shows small differences better than a random decoder.
        del distilled["decoder"]
    else:
        pipeline.vae = diffusers.AutoencoderTiny.from_pretrained(tmp_path)
    asked = {"num_inference_steps": 4, "guidance_scale": guidance}
    without = stock_images(pipeline, PROMPTS, **asked)
    pipeline.load_lora_weights(tmp_path, weight_name="lora.safetensors", adapter_name="fast")
    pipeline.set_adapters(["default", "fast"])
    sampling = Sampling(steps=4, guidance=guidance, solver=solver, **distilled)
    ours = Sampler(base, sampling)(PROMPTS, SEEDS)
    assert gap(ours, stock_images(pipeline, PROMPTS, **asked)) <= 1 < gap(ours, without)


def test_a_saved_model_keeps_its_distilled_sampler_and_shares_the_fit(
    distilled, photos, tmp_path_factory
):
    folder, photo = tmp_path_factory.mktemp("saved"), next(photos.glob("*/*.PNG"))
    fit = partial(Augmenter.fit, photos, profile="smoke", cache=folder / "cache")
    plain, fast = fit(), fit(settings={"sampling": distilled})
    fast.save(folder / "model")
    drawn = [[a.generate(photo, "a bird")] for a in (plain, fast, Augmenter.load(folder / "model"))]
    assert gap(*drawn[1:]) == 0 < gap(*drawn[:2]) and len(list(folder.glob("cache/fit/*/"))) == 1


def test_real_guidance_at_full_strength_is_text_to_image(configure, birds):
    config, entry = configure("real-guidance.strengths=[1.0]"), registry.method("real-guidance")
    method = MethodRef(entry.target, config.of(entry)).build(birds, GENERATOR)
    method.load(None, Sampling(steps=4, guidance=2))
    made = method.render([Request(0, 0, "", seed) for seed in SEEDS])
    prompts = [one.request.prompt for one in made]
    theirs = stock_images(stock(), prompts, num_inference_steps=4, guidance_scale=2)
    assert gap([one.image for one in made], theirs) <= 2


def test_diff_mixs_word_starts_from_entry_42170_of_the_real_vocabulary(real_data):
    tokenizer = CLIPTokenizer.from_pretrained(real_data("../checkpoints/sd-1.5/tokenizer"))
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    encoder = CLIPTextModel(CLIPTextModel.config_class(num_hidden_layers=1, **sizes))
    entry = encoder.get_input_embeddings().weight[42170].clone()
    base = SimpleNamespace(tokenizers=[tokenizer], text_encoders=[encoder])
    assert add_class_words(base, 1, WordsAndLora().initial_word)[0].weight[0].equal(entry)


def test_frozen_layers_are_cast_before_they_reach_the_device():
    with working_in(replace(current(), precision="bfloat16")):
        base = DiffusionBase.load(GENERATOR)
    block = base.unet.mid_block.attentions[0].transformer_blocks[0]
    assert block.ff.net[2].weight.dtype == base.unet.conv_in.weight.dtype == torch.bfloat16
    assert block.attn1.to_q.weight.dtype == torch.float32


def test_class_words_match_stock_textual_inversion():
    base, pipeline = DiffusionBase.load(GENERATOR), stock()
    tables = add_class_words(base, 3, "the")
    towers = [
        (pipeline.tokenizer, pipeline.text_encoder),
        (pipeline.tokenizer_2, pipeline.text_encoder_2),
    ]
    torch.manual_seed(0)
    for table, (tokenizer, encoder) in zip(tables, towers, strict=True):
        table.weight.data.normal_(std=0.5)
        words = [{class_word(label): row} for label, row in enumerate(table.weight.data)]
        pipeline.load_textual_inversion(words, tokenizer=tokenizer, text_encoder=encoder)
    prompts = [f"a photo of a {class_word(label)}" for label in range(3)]
    ours = Sampler(base, Sampling(steps=4, guidance=2))(prompts, SEEDS)
    assert gap(ours, stock_images(pipeline, prompts, num_inference_steps=4, guidance_scale=2)) <= 2


def test_an_image_does_not_depend_on_its_batch():
    sample = Sampler(DiffusionBase.load(GENERATOR), Sampling(steps=4))
    assert gap(sample(PROMPTS, SEEDS)[2:], sample(PROMPTS[2:], SEEDS[2:])) <= 1


@pytest.mark.parametrize(
    ("steps", "strength", "run"),
    [(25, 0.1, 2), (25, 0.7, 17), (25, 0.8, 20), (50, 0.25, 12), (50, 0.75, 37), (8, 1.0, 8)],
)
def test_steps_that_a_strength_runs(steps, strength, run):
    assert Sampling(steps=steps).steps_at(strength) == run


def test_size_conditioning_gives_the_original_size_and_the_crop_after_resizing():
    # 800 x 400 becomes 1024 x 512, whose centre square starts 256 from the left.
    assert size_condition(800, 400, 512) == [400, 800, 0, 256, 512, 512]


def test_sampling_goes_on_in_smaller_batches_when_memory_runs_out(monkeypatch):
    sample, warnings = Sampler(DiffusionBase.load(GENERATOR), Sampling(steps=3)), []
    whole, predict = sample(PROMPTS, SEEDS), sample.base.predict

    def cramped(latents, *rest):
        if len(latents) > 4:
            raise torch.OutOfMemoryError
        return predict(latents, *rest)

    monkeypatch.setattr(sample.base, "predict", cramped)
    with working_in(replace(current(), warn=warnings.append)):
        assert gap(sample(PROMPTS, SEEDS), whole) <= 1
    assert warnings[-1] == "rendering ran out of GPU memory, and went on 2 at a time."


@pytest.mark.slow
def test_compiled_blocks_train_and_draw_the_same(configure, birds, tmp_path):
    entry, images = registry.method("sca"), []
    for choice in ("false", "true"):
        config = configure(f"generator={{compile={choice}, gradient_checkpointing=true}}")
        sca = MethodRef(entry.target, config.sca).build(birds, config.generator)
        (folder := tmp_path / choice).mkdir()
        sca.fit(0, folder)
        sca.load(folder, config.sampling.changed(batch_size=2))
        made = sca.render([Request(i, 0, prompt, i) for i, prompt in enumerate(PROMPTS)])
        images.append([own.image for own in made])
    assert gap(*images) <= 2 and torch._dynamo.utils.counters["stats"]["unique_graphs"] > 4
