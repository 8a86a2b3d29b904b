"""Qwen2.5-VL, of which only the vision encoder and its projector are ever trained."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import AutoModelForImageTextToText, AutoProcessor

from benchmarks.vlm.settings import VlmSettings
from methods import hardware
from methods.model_files import NO_CODE
from methods.workspace import locate

MAX_TOKENS = 32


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
        """Over the answers' tokens alone, which left padding puts at the end of every row."""
        tokenizer = self.processor.tokenizer
        answers = [answer + tokenizer.eos_token for answer in answers]
        own = tokenizer(answers, padding=True, add_special_tokens=False, return_tensors="pt")
        targets = own.input_ids.masked_fill(own.attention_mask == 0, -100).to(hardware.device())
        inputs, length = self._inputs(images, questions, answers), targets.shape[1]
        logits = self.model(**inputs, logits_to_keep=length + 1, use_cache=False).logits
        return cross_entropy(logits[:, :-1].float().mT, targets)

    @torch.no_grad()
    def reply(self, images: Sequence[Image.Image], questions: Sequence[str]) -> list[str]:
        inputs = self._inputs(images, questions, [""] * len(images))
        with hardware.autocast():
            # Its own penalty on repeats would count against the letters, which the question has.
            ids = self.model.generate(
                **inputs, max_new_tokens=MAX_TOKENS, do_sample=False, repetition_penalty=1.0
            )
        new = ids[:, inputs["input_ids"].shape[1] :]
        return list(self.processor.tokenizer.batch_decode(new, skip_special_tokens=True))
