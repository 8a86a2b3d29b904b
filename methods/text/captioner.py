"""Captions from any transformers image-to-text model."""

from collections.abc import Sequence

import torch
from PIL import Image
from transformers import (
    AutoImageProcessor,
    AutoModelForImageTextToText,
    AutoProcessor,
    AutoTokenizer,
)

from methods import hardware
from methods.model_files import NO_CODE
from methods.settings import TextModelSettings
from methods.workspace import locate

MAX_TOKENS = 40
INSTRUCTION = "Describe this photo in one short sentence."


class Captioner:
    def __init__(self, settings: TextModelSettings) -> None:
        folder = locate(settings.model)
        self.model = AutoModelForImageTextToText.from_pretrained(
            folder, use_safetensors=True, dtype=hardware.dtype(), **NO_CODE
        ).to(hardware.device())
        self.tokenizer = AutoTokenizer.from_pretrained(folder, **NO_CODE)
        self.processor = AutoProcessor.from_pretrained(folder, padding_side="left", **NO_CODE)
        # Chat models are asked for a caption. BLIP and its kind give one for the image alone.
        self.chats = bool(getattr(self.processor, "chat_template", None))
        if not self.chats:
            self.processor = AutoImageProcessor.from_pretrained(folder, **NO_CODE)

    @torch.no_grad()
    def __call__(self, images: Sequence[Image.Image]) -> list[str]:
        if self.chats:
            content = [{"type": "image"}, {"type": "text", "text": INSTRUCTION}]
            turns = [{"role": "user", "content": content}]
            question = self.processor.apply_chat_template(turns, add_generation_prompt=True)
            inputs = self.processor(
                images=[[image] for image in images],
                text=[question] * len(images),
                padding=True,
                return_tensors="pt",
            )
        else:
            inputs = self.processor(images=list(images), return_tensors="pt")
        inputs = inputs.to(self.model.device, self.model.dtype)
        ids = self.model.generate(**inputs, max_new_tokens=MAX_TOKENS, do_sample=False)
        if self.chats and not self.model.config.is_encoder_decoder:
            ids = ids[:, inputs["input_ids"].shape[1] :]
        texts = self.tokenizer.batch_decode(ids, skip_special_tokens=True)
        return [" ".join(text.split()) for text in texts]
