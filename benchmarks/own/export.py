"""Writes a pool as an image set that torchvision and Hugging Face's imagefolder load."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from benchmarks.datasets.custom.captions import METADATA, POOL_FORMAT
from benchmarks.datasets.custom.folder import SHEET
from benchmarks.files import file_name, new_folder
from benchmarks.report.sheet import draw_sheet, first_images
from methods.data.images import ImageFile, ImageSet
from methods.data.pools import PoolImage


def export_pool(
    title: str, train: ImageSet, pool: Sequence[PoolImage], root: Path, out: Path
) -> None:
    """Only the kept images, in folders named as the user's are. Sources are relative to `root`."""
    soft = any(image.weight < 1 for image in pool)
    with new_folder(out) as draft, (draft / METADATA).open("w", encoding="utf-8") as manifest:
        for image in (image for image in pool if image.kept):
            request = image.request
            label, source = train.classes[request.target].folder, train.pictures[request.source]
            assert isinstance(source, ImageFile)
            (draft / (folder := file_name(label, 255))).mkdir(exist_ok=True)
            shutil.copyfile(image.file, draft / folder / image.file.name)
            row = {
                "file_name": f"{folder}/{image.file.name}",
                "label": label,
                "source": Path(os.path.relpath(source.path, root)).as_posix(),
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
