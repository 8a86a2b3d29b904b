"""The `paper` profile's whole path, on tiny random models that the production loaders read."""

import math
from dataclasses import replace

import pytest
import torch
from diffusers import AutoPipelineForImage2Image, AutoPipelineForText2Image, DDIMScheduler
from PIL import Image
from rich.console import Console

from benchmarks.api import Augmenter
from benchmarks.api.preflight import Preflight
from benchmarks.datasets.catalogue import DATASETS
from benchmarks.datasets.dataset import Dataset
from benchmarks.engine.graph import Targets
from benchmarks.reporting.recording import make_record
from benchmarks.stages.text import read_texts
from benchmarks.suites.plan import plan_suite
from benchmarks.suites.run_spec import RunSpec
from methods import registry
from methods.data.images import ImageSet
from methods.data.pixels import to_pixels
from methods.data.pools import Request, read_pool
from methods.diffusion.base import DiffusionBase
from methods.diffusion.sampler import Sampler
from methods.encoders import Clip, load_encoder
from methods.errors import InputError
from methods.loading import resolve
from methods.settings import EncoderSettings, GeneratorSettings, Sampling
from methods.workspace import current, working_in
from tests.helpers.endpoint import KEY
from tests.helpers.plans import GHOST
from tests.helpers.sampling import PROMPTS, SEEDS, gap, stock_images

VARIANTS = [entry for entry in registry.entries() if entry.inherits[:1] == ("sca",)]
BRIEF = {"epochs": 0, "min_steps": 2, "batch_size": 4, "micro_batch": 2}


def tiny_settings(tiny, url):
    """Only models, sizes and budgets."""
    models = {
        "generator": "sdxl",
        "sca-sd15.generator": "sd15",
        **{
            f"{name}.generator": "sd15"
            for name in ("da-fusion", "real-guidance", "diff-mix", "gif", "ip-adapter")
        },
        "diffusemix.generator": "pix2pix",
        "sca.embedder.backbone": "dinov2",
        "sca-dinov2.embedder.backbone": "dinov2",
        "cut-paste.encoder": "dinov2",
        "gif.clip": "clip_vit",
        "sca.filter.clip": "clip_vit",
        "sca-clip.embedder.backbone": "clip_vit",
        "sca-probe.embedder.backbone": "clip_vit",
        "backbones.clip-vit-b16.encoder": "clip_vit",
        "backbones.clip-rn50.encoder": "clip_resnet",
    }
    return [
        *((key, {"model": tiny[name], "size": 32}) for key, name in models.items()),
        ("ip-adapter", {"adapter": {"model": tiny["ip_adapter"]}, "sampling": {"steps": 3}}),
        ("diffusemix.sampling.steps", 2),
        ("real-guidance.sampling.steps", 10),
        ("diff-mix", {"tuning": {"training": BRIEF}, "sampling": {"steps": 4}}),
        ("captioner.model", tiny["blip2"]),
        ("prompts.endpoint", {"api": "anthropic", "model": "any", "url": url}),
        ("longtail.imbalance", 1),
        ("pool", {"multiplier": 1, "floor": 1, "stored_size": 16}),
        ("sampling.steps", 2),
        ("sca.embedder.training", BRIEF),
        ("sca.adapter", {"width": 64, "heads": 1, "check_concepts": False, "training": BRIEF}),
        *((f"{name}.training", BRIEF) for name in ("sca-probe", "datadream", "lift")),
        ("datadream.sampling.steps", 2),
        ("gif.sampling.steps", 10),
        ("da-fusion", {"steps_per_class": 1, "sampling": {"steps": 4}}),
        *((f"backbones.{name}.training", BRIEF) for name in ("clip-rn50", "clip-vit-b16")),
    ]


@pytest.fixture
def plan_for(tiny, endpoint, birds, graph):
    uncaptioned = ImageSet(birds.pictures[:6], birds.labels[:6], ("",) * 6, birds.classes[:3])

    def plan_for(method, *more, profile="paper", backbone="clip-vit-b16"):
        assignments = [*tiny_settings(tiny, endpoint.url), *more]
        options = {"seeds": [0], "assignments": assignments, "backbones": [backbone]}
        run = RunSpec.check(
            methods=[method], dataset=DATASETS["aviary"], profile=profile, **options
        )
        plan = plan_suite(run, Dataset(uncaptioned, uncaptioned), graph)
        (trial,) = plan.trials
        return plan, trial, Preflight(run, graph, Targets([trial.result]), Console())

    return plan_for


def record_of(plan, trial):
    trial.result.run_here()
    return make_record(trial, plan)


@pytest.mark.parametrize(("profile", "backbone"), [("paper", "clip-vit-b16"), ("gpu", "clip-rn50")])
def test_sca_runs_from_captions_to_a_record(profile, backbone, plan_for, graph):
    plan, trial, _ = plan_for("sca", profile=profile, backbone=backbone)
    record = record_of(plan, trial)
    (captions,) = (s for s in trial.result.lineage() if s.kind == "caption")
    assert len(read_texts([captions])) == 6
    pool = read_pool(trial.pool.folder)
    assert {(image.picture.open().size, *image.scores) for image in pool} == {
        ((16, 16), "concept", "text")
    }
    assert len(pool) == 6 and all(" in place " in image.request.prompt for image in pool)
    assert math.isfinite(record.metrics["top1"])
    assert record.settings["classifier"]["training"]["micro_batch"] == 2
    assert KEY not in record.model_dump_json()
    assert not any(KEY.encode() in f.read_bytes() for f in graph.cache.rglob("*") if f.is_file())


def test_each_generator_runs_and_makes_other_images(plan_for):
    quick = (
        ("sca.adapter.training.learning_rate", 0.01),
        ("sca.embedder.training.learning_rate", 0.01),
    )
    first_images = set()
    names = [e.name for e in registry.entries() if e.uses_generator or e.kind == "learner"]
    for name in names:
        plan, trial, _ = plan_for(name, *quick)
        assert record_of(plan, trial).method == name
        if trial.pool:
            first_images.add(b"".join(i.file.read_bytes() for i in read_pool(trial.pool.folder)))
    assert len(first_images) == len(names) - 2  # The probe and LIFT make none.


@pytest.mark.parametrize("name", [*(e.name for e in registry.entries() if e.renders), "plug-in"])
def test_in_the_api_an_image_depends_on_its_own_photo_and_seed_alone(
    name, tiny, photos, tmp_path, own_registry
):
    if name == "plug-in":  # It draws from all of `train`.
        (tmp_path / "ghost.py").write_text(GHOST)
        name = f"{tmp_path}/ghost.py:Ghost"
    settings = dict(tiny_settings(tiny, "http://127.0.0.1"))
    settings |= {"captioner": "none", "precision": "float32", "diff-mix.sources": "any_image"}
    del settings["captioner.model"]
    augmenter = Augmenter.fit(
        photos, method=name, profile="paper", settings=settings, cache=tmp_path / "cache"
    )
    files = sorted(photos.glob("*/*.PNG"))[::2]
    labels, seeds = [file.parent.name for file in files], [5, 4, 3, 9, 8, 7]
    together = augmenter.generate_many(files, ["a bird"] * 6, seeds=seeds, labels=labels)
    alone = [
        augmenter.generate(file, "a bird", seed=seed, label=label)
        for file, seed, label in zip(files, seeds, labels, strict=True)
    ]
    assert gap(together, alone) <= 2
    if registry.method(name).uses_generator:
        assert gap([augmenter.generate(files[0], "a bird", seed=6, label=labels[0])], alone[:1]) > 2


@pytest.mark.parametrize("name", ["ip-adapter", "diffusemix"])
def test_on_a_stock_pipeline_a_batch_gives_what_each_request_does_alone(name, plan_for):
    plan, trial, _ = plan_for(name)
    generator, _, sampling = plan.run.config.generation(entry := plan.run.methods[0])
    requests = [Request(source, 0, "a bird", seed=5) for source in (0, 5)]

    def draw(size, **changes):
        method = resolve(entry.target)(
            plan.run.config.of(entry).changed(**changes), trial.train, generator
        )
        method.load(None, sampling.changed(batch_size=size))
        return [made.image for made in method.render(requests)]

    together = draw(2)
    assert gap(together, draw(1)) <= 2 < gap(together[:1], together[1:])
    if name == "ip-adapter":  # at a scale of 0 it is the base model
        stock = AutoPipelineForText2Image.from_pretrained(
            generator.model, safety_checker=None, feature_extractor=None
        )
        stock.scheduler = DDIMScheduler.from_config(stock.scheduler.config, clip_sample=False)
        plain = stock(
            "a bird", 32, 32, 3, negative_prompt="", generator=torch.Generator().manual_seed(5)
        )
        assert gap(draw(2, scale=0, negative_prompt=""), plain.images * 2) <= 2


@pytest.mark.parametrize("variant", VARIANTS[:-1], ids=lambda entry: entry.name)
def test_a_variant_follows_scas_settings_but_for_its_own_change(variant, configure):
    config = configure("sca.adapter.tokens=3", "sca.embedder.margin=0.2", profile="paper")
    own = config.of(variant)
    assert (own.adapter.tokens, own.embedder.margin) == (3, 0.2)
    assert [name for name, value in own if value != getattr(config.sca, name)] == [*variant.changes]


def test_the_paper_profile_has_the_papers_numbers(configure):
    config = configure(profile="paper")
    embedder, adapter = config.sca.embedder, config.sca.adapter
    assert (embedder.scale, embedder.margin, embedder.balanced) == (32, 0.35, False)
    assert (adapter.condition_dropout, adapter.null_concept, adapter.balanced) == (
        0.05,
        "mean",
        False,
    )
    recipes = [
        (r.epochs, r.batch_size, r.learning_rate) for r in (embedder.training, adapter.training)
    ]
    assert (adapter.whitening, adapter.training.optimiser) == (None, "adamw")
    assert recipes == [(32, 128, 4e-5), (10, 64, 1e-5)]
    assert (config.generator.size, config.sampling.steps, config.sampling.guidance) == (512, 50, 5)
    assert (config.pool.multiplier, config.pool.floor, config.pool.synthetic_fraction) == (
        5,
        250,
        0.5,
    )


def test_every_model_that_cannot_be_had_is_named_with_its_setting(plan_for, tiny, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(InputError) as refusal:
        plan_for(
            "sca",
            ("generator.model", tiny["dinov2"]),
            ("captioner.model", tmp_path),
            ("sca.filter.clip.model", tmp_path / "no" / "such folder"),
        )
    assert len(lines := str(refusal.value).splitlines()) == 4
    for cause, key in (
        ("not a diffusers model", "generator.model"),
        ("no model.safetensors", "captioner.model"),
        ("it is no folder", "sca.filter.clip.model"),
    ):
        assert any(cause in line and key in line for line in lines)


def test_a_missing_key_stops_the_run_before_any_work(plan_for, monkeypatch, endpoint):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(InputError, match="ANTHROPIC_API_KEY"):
        plan_for("sca")[2].get_ready()
    plan_for("da-fusion")[2].get_ready()  # it writes its own prompts
    assert endpoint.keys == []


def test_the_estimate_counts_the_images_and_requests(plan_for):
    preflight, console = plan_for("sca", ("pool.floor", 1000))[2], Console(record=True, width=200)
    preflight.console = console
    preflight.show_estimate()
    text = console.export_text()
    assert "12.3 MB of images" in text  # 3,000 files of one block
    assert "at least 39 requests" in text  # Three classes have 100 prompts, eight a request.


@pytest.mark.parametrize("layout", ["sdxl", "sd15"])
def test_the_real_layouts_sample_as_their_stock_pipelines_do(layout, tiny, birds):
    base = DiffusionBase.load(GeneratorSettings(model=str(tiny[layout]), size=32))
    options = (
        {"variant": "fp16"}
        if layout == "sdxl"
        else {"safety_checker": None, "feature_extractor": None}
    )
    stock = AutoPipelineForText2Image.from_pretrained(tiny[layout], dtype=torch.float32, **options)
    sample, options = (
        Sampler(base, Sampling(steps=6)),
        {"num_inference_steps": 6, "guidance_scale": 5},
    )
    assert gap(sample(PROMPTS, SEEDS), stock_images(stock, PROMPTS, **options)) <= 2
    source = birds.pictures[0].open()
    moments = base.encode_pixels(to_pixels([source] * 3))
    ours = sample(PROMPTS, SEEDS, sources=moments, strengths=[0.5] * 3)
    stock = AutoPipelineForImage2Image.from_pipe(stock)
    assert gap(ours, stock_images(stock, PROMPTS, image=source, strength=0.5, **options)) <= 2


def test_in_float16_a_vae_that_would_overflow_still_decodes(tiny):
    base = DiffusionBase.load(GeneratorSettings(model=str(tiny["sdxl"]), size=32))
    base.vae.decoder.conv_in.weight.mul_(1e6)
    latents = torch.randn(1, 4, 4, 4)
    with torch.autocast("cpu", torch.float16):
        assert not base.vae.decode(latents).sample.isfinite().all()
    with working_in(replace(current(), precision="float16")):
        ours = base.decode(latents)
    assert gap(ours, base.decode(latents)) == 0


@pytest.mark.parametrize(
    ("part", "value", "cause"),
    [("unet", torch.nan, "U-Net"), ("vae.decoder", torch.nan, "VAE"), ("vae.decoder", 0, "blank")],
)
def test_a_broken_image_stops_the_stage_and_enters_no_pool(
    part, value, cause, plan_for, monkeypatch
):
    trial, start = plan_for("sca")[1], Sampler.__init__

    def damage(self, base, settings):
        start(self, base, settings)
        {"unet": base.unet, "vae.decoder": base.vae.decoder}[part].conv_out.weight.fill_(value)

    monkeypatch.setattr(Sampler, "__init__", damage)
    with pytest.raises(FloatingPointError, match=cause):
        trial.result.run_here()
    assert [stage.kind for stage in Targets([trial.pool]).missing()] == ["render", "select"]


def test_the_real_clip_reads_colours_and_timm_gives_its_very_features(hub_model, configure):
    config = configure(profile="paper")
    folder = hub_model("open_clip", config.sca.filter.clip.model)
    clip = Clip(config.sca.filter.clip.changed(model=folder))
    images = [Image.new("RGB", (40, 30), colour) for colour in ("red", "blue")]
    red, blue = (clip.similarity(images, [f"a {colour} square"] * 2) for colour in ("red", "blue"))
    assert red[0] > blue[0] and blue[1] > red[1]
    backbone = load_encoder(config.backbones["clip-vit-b16"].encoder.changed(model=folder))
    projected = backbone.embed(images) @ clip.model.visual.proj
    torch.testing.assert_close(projected, clip.images.embed(images), atol=1e-3, rtol=0)


def test_the_real_dinov2_gives_its_published_class_token(hub_model, birds):
    from transformers import AutoImageProcessor, AutoModel

    folder = hub_model("transformers", "facebook/dinov2-small")
    image = birds.pictures[0].open().resize((224, 224))
    inputs = AutoImageProcessor.from_pretrained(folder)(image, do_resize=False, return_tensors="pt")
    theirs = AutoModel.from_pretrained(folder)(**inputs).last_hidden_state[:, 0]
    ours = load_encoder(EncoderSettings(library="transformers", model=folder, size=224)).embed(
        [image]
    )
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)
