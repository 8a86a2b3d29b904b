"""Captions for the training images, and prompts for the images to be made."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.engine.spec import Output
from benchmarks.files import write_json
from benchmarks.stages import specs
from methods.data.images import ImageSet, load
from methods.text.chat import Chat, HostedChat, LocalChat
from methods.text.settings import Endpoint
from methods.text.writer import write_prompts
from methods.workspace import in_batches

TEXTS = "texts.json"
CAPTIONED_SIZE = 256


def caption(out: Path, spec: specs.Caption) -> None:
    if not len(spec.images):
        return write_json(out / TEXTS, [])
    from methods.text.captioner import Captioner  # It imports transformers.

    captioner, captions = Captioner(spec.model), []
    for batch in in_batches("captions", len(spec.images), spec.model.batch_size):
        captions += captioner([load(spec.images.pictures[i], CAPTIONED_SIZE) for i in batch])
    write_json(out / TEXTS, captions)


def write(out: Path, spec: specs.WritePrompts) -> None:
    chat: Chat
    if isinstance(spec.writer, Endpoint):
        chat, batch_size = HostedChat(spec.writer), 4 * spec.writer.concurrency
    else:
        chat, batch_size = LocalChat(spec.writer), spec.writer.batch_size
    write_json(out / TEXTS, write_prompts(chat, spec.classes, spec.wanted, batch_size))


def read_texts(shards: Sequence[Output]) -> list[Any]:
    return [text for shard in shards for text in json.loads((shard.folder / TEXTS).read_bytes())]


def captioned(train: ImageSet, shards: Sequence[Output]) -> ImageSet:
    """`shards` hold a caption for each image that has none, in order."""
    written = iter(read_texts(shards))
    return replace(train, captions=tuple(text or next(written, "") for text in train.captions))
