"""Models on the Hugging Face hub. Looking one up fetches its small files, and no weights."""

from pathlib import Path
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_url, snapshot_download
from huggingface_hub.errors import DryRunError
from tqdm import tqdm

from benchmarks.engine.contents import DIGITS
from methods.model_files import SMALL_FILES


class _Bar(tqdm):
    """Shows only for a download that is worth waiting for."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"delay": 3, "leave": False, "disable": None})


def _snapshot(name: str, revision: str | None, patterns: list[str], dry_run: bool = False) -> Any:
    options: dict[str, Any] = {"revision": revision, "dry_run": dry_run, "tqdm_class": _Bar}
    return snapshot_download(name, allow_patterns=patterns, **options)


def look_up(
    name: str, weights: list[str], revision: str | None
) -> tuple[Path, int, dict[str, str]]:
    """The model's folder, the bytes still to download, and the digest of each file that it lacks.

    The folder is named after the model's commit.
    """
    folder = Path(_snapshot(name, revision, SMALL_FILES))
    try:
        files = _snapshot(name, folder.name, weights, dry_run=True)
    except DryRunError:
        return folder, 0, {}  # Offline, the folder holds all that there is.
    lacking = [file.filename for file in files if not (folder / file.filename).exists()]
    to_download = sum(file.file_size or 1 for file in files if file.will_download)
    if lacking and not to_download:
        # An earlier commit had the same weights, so this only links them into the new folder.
        download(name, weights, folder.name)
        return folder, 0, {}
    # The hub's tag for a file of weights is its SHA-256, which is our digest too.
    urls = {file: hf_hub_url(name, file, revision=folder.name) for file in lacking}
    tags = {file: str(get_hf_file_metadata(url).etag) for file, url in urls.items()}
    return folder, to_download, {file: tag[:DIGITS] for file, tag in tags.items()}


def download(name: str, weights: list[str], revision: str) -> None:
    _snapshot(name, revision, weights)
