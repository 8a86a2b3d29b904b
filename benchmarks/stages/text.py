"""Captions for the training images, and prompts for the images to be made."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.files import write_json
from methods.data.images import Category, ImageSet, load
from methods.settings import TextModelSettings
from methods.text.chat import Chat, HostedChat, LocalChat
from methods.text.settings import Endpoint
from methods.text.writer import write_prompts
from methods.workspace import in_batches

TEXTS = "texts.json"
CAPTIONED_SIZE = 256


def caption(out: Path, *, images: ImageSet, model: TextModelSettings) -> None:
    if not len(images):
        return write_json(out / TEXTS, [])
    from methods.text.captioner import Captioner  # imports transformers

    captioner, captions = Captioner(model), []
    for batch in in_batches("captions", len(images), model.batch_size):
        captions += captioner([load(images.pictures[i], CAPTIONED_SIZE) for i in batch])
    write_json(out / TEXTS, captions)


def write(
    out: Path,
    *,
    classes: Sequence[Category],
    wanted: Sequence[int],
    writer: Endpoint | TextModelSettings,
) -> None:
    chat: Chat
    if isinstance(writer, Endpoint):
        chat, batch_size = HostedChat(writer), 4 * writer.concurrency
    else:
        chat, batch_size = LocalChat(writer), writer.batch_size
    write_json(out / TEXTS, write_prompts(chat, classes, wanted, batch_size))


def read_texts(shards: Sequence[Path]) -> list[Any]:
    return [text for shard in shards for text in json.loads((shard / TEXTS).read_bytes())]


def captioned(train: ImageSet, shards: Sequence[Path]) -> ImageSet:
    """`shards` hold a caption for each image that has none, in order."""
    written = iter(read_texts(shards))
    return replace(train, captions=tuple(own or next(written, "") for own in train.captions))
