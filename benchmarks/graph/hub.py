"""Models on the Hugging Face hub. Looking one up fetches its small files, and no weights."""

from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import DryRunError
from tqdm import tqdm

from methods.model_files import SMALL_FILES


class _Bar(tqdm):
    """Shows only for a download that is worth waiting for."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"delay": 3, "leave": False, "disable": None})


def _snapshot(name: str, revision: str | None, patterns: list[str], dry_run: bool = False) -> Any:
    options: dict[str, Any] = {"revision": revision, "dry_run": dry_run, "tqdm_class": _Bar}
    return snapshot_download(name, allow_patterns=patterns, **options)


def look_up(name: str, weights: list[str], revision: str | None) -> tuple[Path, int]:
    """The model's folder, which is named after its commit, and the bytes still to download."""
    folder = Path(_snapshot(name, revision, SMALL_FILES))
    try:
        files = _snapshot(name, folder.name, weights, dry_run=True)
    except DryRunError:
        return folder, 0  # offline: what the folder holds now is all that there is
    return folder, sum(file.file_size or 1 for file in files if file.will_download)


def download(name: str, weights: list[str], revision: str) -> None:
    _snapshot(name, revision, weights)
