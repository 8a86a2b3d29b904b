"""The aviary and the shipped models."""

import json
from dataclasses import replace

import numpy as np

from benchmarks.cli.pretrain import miniature_stages
from benchmarks.datasets.aviary import draw_split
from benchmarks.engine.manifest import BOOKKEEPING
from benchmarks.engine.models import SHIPPED
from benchmarks.miniature import corpus
from benchmarks.miniature.judge import Judge
from benchmarks.miniature.species import HABITATS, SPECIES, scene
from benchmarks.stages import specs
from benchmarks.stages.judging import judge_reconstructions
from benchmarks.stages.outputs import MEASURED
from methods.diffusion.base import DiffusionBase
from methods.diffusion.sampler import Sampler
from methods.encoders import Clip
from methods.seeds import random_for
from methods.text.prompts import photo_of
from methods.workspace import current, working_in


def test_the_shipped_weights_are_small_safetensors_that_name_no_folder():
    files = [path for path in SHIPPED.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".jinja", ".safetensors"}
    assert sum(path.stat().st_size for path in files) < 20e6
    for config in SHIPPED.rglob("*config.json"):
        assert not json.loads(config.read_bytes()).get("_name_or_path")


def test_no_benchmark_species_or_name_occurs_in_pre_training():
    birds, rng = corpus.birds(0, 8000), random_for("test")
    assert {bird.traits for bird in birds}.isdisjoint(species.traits for species in SPECIES)
    words = {word for bird in birds for word in corpus.caption(bird, rng, False).split()}
    assert words.isdisjoint(word for species in SPECIES for word in species.name.split())


def test_train_and_test_share_no_image():
    train, test = (
        {bird.open().tobytes() for bird in draw_split(split, 10).pictures}
        for split in ("train", "test")
    )
    assert len(train) == len(test) == 300 and train.isdisjoint(test)


def test_the_judge_is_right_about_drawn_birds_after_the_vae(configure, tmp_path):
    birds, generator = draw_split("judge", 20), configure().generator
    judge_reconstructions(
        tmp_path,
        specs.JudgeReconstructions(
            judge=SHIPPED / "aviary-judge", birds=birds, generator=generator
        ),
    )
    found = MEASURED.read(tmp_path)
    assert found["habitat"] > 97 and found["species"] > 97


def test_the_miniature_sdxl_follows_its_prompt(configure):
    config, rng = configure(profile="mini"), random_for("test")
    asked = [(s.traits, HABITATS[i % 8]) for i, s in enumerate(SPECIES * 2)]
    prompts = [photo_of(corpus.describe(traits, rng), scene(habitat)) for traits, habitat in asked]
    images = Sampler(DiffusionBase.load(config.generator), config.sampling)(prompts, range(60))
    verdicts = Judge.load(SHIPPED / "aviary-judge").read(images)
    drawn = np.array([(*traits, habitat) for traits, habitat, _ in verdicts])
    assert ((drawn == [(*traits, habitat) for traits, habitat in asked]).mean(0) > 0.8).all()


def test_the_miniature_clip_prefers_the_true_habitat(birds, configure):
    clip, images = Clip(configure().sca.filter.clip), [bird.open() for bird in birds.pictures]
    scores = [clip.similarity(images, [photo_of("bird", scene(h))] * 60) for h in HABITATS]
    chosen = np.array(HABITATS)[np.argmax(scores, axis=0)]
    assert np.mean(chosen == [bird.habitat for bird in birds.pictures]) > 0.9


def test_pretrain_makes_models_in_the_shipped_form(graph, configure):
    folders = {name: stage.run_here() for name, stage in miniature_stages(graph, 4e-4).items()}
    for name, folder in folders.items():
        made, shipped = (
            {path.relative_to(root).as_posix() for path in root.rglob("*")}
            for root in (folder, SHIPPED / name)
        )
        assert made - set(BOOKKEEPING) == shipped
    config = configure()
    with working_in(replace(current(), models=folders)):
        (image,) = Sampler(DiffusionBase.load(config.generator), config.sampling)(["a bird"], [0])
        assert Clip(config.sca.filter.clip).similarity([image], ["a bird"]).isfinite().all()
    assert Judge.load(folders["aviary-judge"]).read([image])[0][1] in HABITATS
