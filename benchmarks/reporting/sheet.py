"""A sheet of source and generated images, from the largest class to the smallest."""

import io
import textwrap
from base64 import b64encode
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from methods.data.images import ImageSet, Picture, load, square
from methods.data.pools import PoolImage

Shown = dict[int, list[PoolImage]]

MARK = "drawn from"
ROWS, PAIRS = 10, 5
TILE, GAP, CAPTION, MARGIN, TOP = 96, 14, 30, 150, 52


def spread_by_size(labels: Collection[int], counts: Sequence[int], most: int) -> list[int]:
    """Classes at even steps from the largest to the smallest."""
    by_size = sorted(labels, key=lambda label: (-counts[label], label))
    ranks = np.linspace(0, len(by_size) - 1, min(most, len(by_size))).round()
    return [by_size[int(rank)] for rank in ranks]


def first_images(train: ImageSet, pool: Iterable[PoolImage]) -> Shown:
    """Some classes' first requests, kept or not: nothing is picked for its looks."""
    firsts: dict[int, list[PoolImage]] = {}
    for image in pool:
        if len(images := firsts.setdefault(image.request.target, [])) < PAIRS:
            images.append(image)
    return {label: firsts[label] for label in spread_by_size(firsts, train.counts, ROWS)}


def data_address(picture: Picture) -> str:
    """A small tile of the picture, for an HTML page that loads nothing else."""
    _tile(picture).save(file := io.BytesIO(), "WEBP", quality=85)
    return f"data:image/webp;base64,{b64encode(file.getvalue()).decode()}"


def gallery(train: ImageSet, shown: Shown) -> list[dict[str, Any]]:
    """The same for the HTML report, in which names and prompts stay text."""

    def pair(image: PoolImage) -> dict[str, Any]:
        request = image.request
        source = data_address(train.pictures[request.source]) if request.source >= 0 else None
        return {
            "source": source,
            "image": data_address(image.picture),
            "prompt": request.prompt,
            "kept": image.kept,
        }

    return [
        {
            "name": train.classes[label].title,
            "real": len(train.members[label]),
            "pairs": list(map(pair, images)),
        }
        for label, images in list(shown.items())[::3]
    ]


def mark_of_sheet(path: Path) -> str | None:
    """The `mark` that it was drawn with. None if it is missing or damaged."""
    try:
        with Image.open(path) as sheet:
            sheet.verify()
            return sheet.info.get(MARK)
    except OSError, SyntaxError:  # Pillow raises the second for a wrong checksum.
        return None


def draw_sheet(title: str, train: ImageSet, shown: Shown, path: Path, mark: str = "") -> None:
    counts, labels = train.counts, list(shown)
    pair_width, row_height = 2 * TILE + GAP, TILE + CAPTION
    sheet = Image.new("RGB", (MARGIN + PAIRS * pair_width, TOP + len(labels) * row_height), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(11)
    pen.text((8, 6), title, "black", ImageFont.load_default(16))
    legend = "In each pair: the real source, then what was made of it. Red: rejected by the filter."
    pen.text((8, 30), legend, "dimgray", font)
    for row, label in enumerate(labels):
        top = TOP + row * row_height
        name = textwrap.fill(train.classes[label].name, 24)
        pen.text((8, top + 30), f"{name}\n{counts[label]} real", "black", font)
        for column, image in enumerate(shown[label]):
            left = MARGIN + column * pair_width
            if image.request.source >= 0:  # Another tool may not say.
                sheet.paste(_tile(train.pictures[image.request.source]), (left, top))
            sheet.paste(_tile(image.picture), (left + TILE, top))
            if not image.kept:
                frame = (left + TILE, top, left + 2 * TILE - 1, top + TILE - 1)
                pen.rectangle(frame, outline="red", width=3)
            prompt = textwrap.fill(image.request.prompt, 38, max_lines=2)
            pen.text((left, top + TILE + 1), prompt, "dimgray", font, spacing=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    notes = PngInfo()
    notes.add_text(MARK, mark)
    sheet.save(path, pnginfo=notes)


def _tile(picture: Picture) -> Image.Image:
    image = load(picture, TILE)
    # Small images keep their pixels, which smoothing would flatter.
    return square(image, min(*image.size, TILE)).resize((TILE, TILE), Image.Resampling.NEAREST)
