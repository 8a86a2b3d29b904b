"""Writes a pool as an image set that torchvision and Hugging Face's imagefolder load."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from benchmarks.datasets.custom.captions import METADATA, POOL_FORMAT
from benchmarks.datasets.custom.tree import SHEET
from benchmarks.files import file_name, new_folder, printable
from benchmarks.reporting.sheet import draw_sheet, first_images
from methods.data.images import ImageFile, ImageSet
from methods.data.pools import PoolImage

SPLIT_WORD = re.compile(
    r"(^|[-._ 0-9])(train|training|validation|valid|dev|val|test|testing|eval|evaluation)"
    r"($|[-._ 0-9])"
)
"""Hugging Face's imagefolder takes a folder with such a name for a split, and loads only those."""
UNSEARCHED = "__images__"
"""It looks for splits in no folder that starts so, and still finds there what the manifest names.
The class's own folder can thus keep its name, from which torchvision takes the label."""


def export_pool(
    title: str, train: ImageSet, pool: Sequence[PoolImage], root: Path, out: Path
) -> None:
    """Writes the kept images into folders named as the user's. Sources are relative to `root`."""
    soft = any(image.weight < 1 for image in pool)
    with new_folder(out) as draft, (draft / METADATA).open("w", encoding="utf-8") as manifest:
        for image in (image for image in pool if image.kept):
            request = image.request
            label, source = train.classes[request.target].folder, train.pictures[request.source]
            assert isinstance(source, ImageFile)
            folder = file_name(label, 255)
            if SPLIT_WORD.search(folder):
                folder += f"/{UNSEARCHED}"
            (draft / folder).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(image.file, draft / folder / image.file.name)
            row = {
                "file_name": f"{folder}/{image.file.name}",
                "label": label,
                "source": printable(Path(os.path.relpath(source.path, root)).as_posix()),
                "prompt": request.prompt,
                "seed": request.seed,
                "scores": image.scores or None,
                "pool_format": POOL_FORMAT,
            }
            if soft:
                row["weight"] = image.weight
                row["source_label"] = train.classes[train.labels[request.source]].folder
            print(json.dumps(row), file=manifest)
        draw_sheet(title, train, first_images(train, pool), draft / SHEET)
