"""Qwen2.5-VL, and the multiple-choice questions that it is asked."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import AutoModelForImageTextToText, AutoProcessor

from benchmarks.stages.model_settings import VlmSettings
from methods import hardware
from methods.data.images import Category, Picture, load
from methods.model_files import NO_CODE
from methods.workspace import locate

UNREADABLE = -1
_ANSWER = re.compile(r"<answer>\s*([A-Z])(?:[.):][^<]*)?\s*</answer>")
MAX_TOKENS = 32
PATCH = 28
"""Qwen makes one token of each square of so many pixels."""
VISION = "vision.safetensors"


@dataclass(frozen=True)
class Question:
    text: str
    options: Sequence[int]
    """The label behind each letter."""

    def answer_for(self, label: int) -> str:
        return f"<answer> {LETTERS[self.options.index(label)]} </answer>"

    def read(self, reply: str) -> int:
        """The label that a reply picks. One that picks none, or several, is `UNREADABLE`."""
        picked = {LETTERS.index(letter) for letter in _ANSWER.findall(reply)}
        is_clear = len(picked) == 1 and min(picked) < len(self.options)
        return self.options[min(picked)] if is_clear else UNREADABLE


def ask(
    label: int, classes: Sequence[Category], choices: int, rng: np.random.Generator
) -> Question:
    """The true class among others drawn evenly, in a random order."""
    drawn = rng.choice(len(classes) - 1, min(choices, len(classes)) - 1, replace=False)
    options = rng.permutation([label, *(drawn + (drawn >= label))]).tolist()
    listed = " ".join(f"{LETTERS[i]}. {classes[option].name}" for i, option in enumerate(options))
    # The wording is the paper's (Appendix D.2), since accuracy depends on it.
    text = (
        "You are an expert classifier. Based on the visual evidence in the image, select the most "
        f"appropriate category. Please choose ONE of the following: {listed}. Please respond ONLY "
        "with your answer wrapped in this format: <answer> LETTER </answer>."
    )
    return Question(text, options)


def whole_image(picture: Picture, size: int) -> Image.Image:
    """In its own shape, with about `size` squared pixels. A crop would cut off its ends."""
    image = load(picture, size)
    scale = size / math.sqrt(image.width * image.height)
    width, height = (PATCH * max(1, round(scale * side / PATCH)) for side in image.size)
    return image.resize((width, height), Image.Resampling.BICUBIC)


class Vlm:
    def __init__(self, settings: VlmSettings) -> None:
        assert settings.model
        folder = locate(settings.model.model)
        self.processor = AutoProcessor.from_pretrained(folder, **NO_CODE)
        self.processor.tokenizer.padding_side = "left"
        self.model = AutoModelForImageTextToText.from_pretrained(
            folder, use_safetensors=True, dtype=hardware.dtype(), **NO_CODE
        )
        self.model.requires_grad_(False).to(hardware.device())
        self.vision = self.model.model.visual.float().requires_grad_(True)

    def _inputs(
        self, images: Sequence[Image.Image], questions: Sequence[str], answers: Sequence[str]
    ) -> Any:
        turns = [
            [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
            for question in questions
        ]
        texts = self.processor.apply_chat_template(turns, add_generation_prompt=True)
        texts = [text + answer for text, answer in zip(texts, answers, strict=True)]
        inputs = self.processor(images=list(images), text=texts, padding=True, return_tensors="pt")
        return inputs.to(hardware.device())

    def loss(
        self, images: Sequence[Image.Image], questions: Sequence[str], answers: Sequence[str]
    ) -> Tensor:
        """The loss over the answers' tokens, which left padding puts at the end of every row."""
        tokenizer = self.processor.tokenizer
        answers = [answer + tokenizer.eos_token for answer in answers]
        tokens = tokenizer(answers, padding=True, add_special_tokens=False, return_tensors="pt")
        targets = tokens.input_ids.masked_fill(tokens.attention_mask == 0, -100).to(
            self.model.device
        )
        inputs, length = self._inputs(images, questions, answers), targets.shape[1]
        logits = self.model(**inputs, logits_to_keep=length + 1, use_cache=False).logits
        return cross_entropy(logits[:, :-1].float().mT, targets)

    @torch.no_grad()
    def reply(self, images: Sequence[Image.Image], questions: Sequence[str]) -> list[str]:
        inputs = self._inputs(images, questions, [""] * len(images))
        with hardware.autocast():
            # The default penalty on repeats would count against the question's letters.
            ids = self.model.generate(
                **inputs, max_new_tokens=MAX_TOKENS, do_sample=False, repetition_penalty=1.0
            )
        new = ids[:, inputs["input_ids"].shape[1] :]
        return list(self.processor.tokenizer.batch_decode(new, skip_special_tokens=True))
