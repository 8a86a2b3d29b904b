"""The user's own prompts."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from methods.data.images import Category
from methods.errors import InputError, read_text
from methods.text.prompts import PLACE


def read_prompts(path: Path, classes: Sequence[Category]) -> list[list[str]]:
    """Each class's templates: a .json file has them by class, and any other one to a line."""
    text = read_text(path)
    if path.suffix.lower() == ".json":
        return _by_class(path, text, classes)
    lines = {number: line.strip() for number, line in enumerate(text.splitlines(), 1)}
    for number, line in lines.items():
        if line and PLACE not in line:
            raise InputError(f"{path}, line {number}: write {PLACE} where the class's name goes.")
    if not (templates := _distinct(list(lines.values()))):
        raise InputError(f"{path} holds no prompts. Write one to a line.")
    return [templates] * len(classes)


def _by_class(path: Path, text: str, classes: Sequence[Category]) -> list[list[str]]:
    try:
        table = TypeAdapter(dict[str, list[str]]).validate_json(text)
    except ValidationError as error:
        raise InputError(
            f'{path} must look like {{"class name": ["prompt", ...]}}: {error.errors()[0]["msg"]}.'
        ) from None
    prompts = [
        _distinct(table.get(category.folder) or table.get(category.name, []))
        for category in classes
    ]
    if missing := [
        category.name for category, found in zip(classes, prompts, strict=True) if not found
    ]:
        raise InputError(
            f"{path} has no prompts for {len(missing):,} of the classes, such as '{missing[0]}'."
        )
    return prompts


def _distinct(prompts: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(" ".join(prompt.split()) for prompt in prompts if prompt.strip()))
