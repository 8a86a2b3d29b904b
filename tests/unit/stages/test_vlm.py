"""The multiple-choice suite, on a tiny Qwen2.5-VL with random weights."""

import json
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.reporting.recording import make_record
from benchmarks.stages.vlm_model import UNREADABLE, Question, Vlm, ask, whole_image
from methods.data.images import ImageFile, load_square
from tests.helpers.plans import planned


def test_a_question_has_26_distinct_choices_with_the_truth_at_any_place(birds):
    questions = [ask(7, birds.classes, 26, np.random.default_rng(seed)) for seed in range(780)]
    assert all(len(set(q.options)) == 26 and q.read(q.answer_for(7)) == 7 for q in questions)
    assert set(Counter(q.options.index(7) for q in questions).values()) <= set(range(12, 50))
    assert {label for q in questions for label in q.options} == set(range(30))
    assert f"Z. {birds.classes[questions[0].options[25]].name}." in questions[0].text
    assert sorted(ask(1, birds.classes[:3], 26, np.random.default_rng(0)).options) == [0, 1, 2]


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("<answer> B </answer>", 5),
        ("I think <answer>C. tacos</answer>", 6),
        *((text, UNREADABLE) for text in ("B", "<answer> D </answer>", "<answer> Bird </answer>")),
        ("<answer> A </answer> or <answer> B </answer>", UNREADABLE),
        ("<answer> A or B </answer>", UNREADABLE),
    ],
)
def test_replies(reply, label):
    assert Question("", [4, 5, 6]).read(reply) == label


def test_the_loss_is_transformers_own_on_the_answer_and_reaches_only_the_vision_part(
    configure, birds
):
    vlm, images = Vlm(configure().vlm), [load_square(bird, 56) for bird in birds.pictures[:2]]
    questions, answers = ["Which?", "Which of these is it?"], ["<answer> A </answer>", "B"]
    ended = [answer + "<|im_end|>" for answer in answers]
    inputs = vlm._inputs(images, questions, ended)
    labels = torch.full_like(inputs.input_ids, -100)
    for row, answer in enumerate(answers):  # one token a letter, and one for the end
        labels[row, -len(answer) - 1 :] = inputs.input_ids[row, -len(answer) - 1 :]
    ours = vlm.loss(images, questions, answers)
    torch.testing.assert_close(ours, vlm.model(**inputs, labels=labels).loss)
    ours.backward()
    moved = [name for name, weight in vlm.model.named_parameters() if weight.grad is not None]
    assert all(".visual." in name for name in moved) and any(".merger." in name for name in moved)


def test_the_suite_and_its_scores(tmp_path, monkeypatch):
    asked = []

    def reply(self, images, questions):
        """Its own noise to the first few, and then always the first letter."""
        asked.extend(questions)
        real = own_reply(self, images, questions)
        return [*real[:3], *["<answer> A </answer>"] * (len(real) - 3)]

    own_reply = Vlm.reply
    monkeypatch.setattr(Vlm, "reply", reply)
    settings = ("test_images_per_class=1", "vlm.choices=2", "vlm.model.batch_size=30")
    run = planned(tmp_path, ["zero-shot", "copies"], *settings, suite="vlm")
    for trial in run.trials:
        scores = json.loads((trial.result.run_here() / "scores.json").read_text())["metrics"]
        names = [category.name for category in trial.train.classes]
        right = sum(f"A. {name} B." in q for q, name in zip(asked[3:30], names[3:], strict=True))
        assert (scores["top1"], scores["unreadable"]) == pytest.approx((100 * right / 30, 10))
    assert asked[:30] == asked[30:]
    records = [make_record(trial, run.plan) for trial in run.trials]
    assert [(r.backbone, r.cost["classifier_steps"]) for r in records] == [
        ("random-qwen", 0),
        ("random-qwen", 3),
    ]


def test_the_model_sees_both_ends_of_a_wide_photo(tmp_path):
    photo = Image.new("RGB", (400, 100), "red")
    photo.paste("blue", (20, 0, 380, 100))
    photo.save(tmp_path / "a.png")
    seen = whole_image(ImageFile(tmp_path / "a.png", "a"), 224)
    assert seen.size == (448, 112) and seen.getpixel((0, 0)) == seen.getpixel((447, 0)) == (
        255,
        0,
        0,
    )
