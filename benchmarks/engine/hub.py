"""Models on the Hugging Face hub. Looking one up fetches its small files, and no weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import (
    constants,
    errors,
    get_cached_repo_tree,
    get_hf_file_metadata,
    hf_hub_url,
    snapshot_download,
)
from tqdm import tqdm

from benchmarks.engine.contents import DIGITS
from benchmarks.engine.failures import without_secrets
from methods.model_files import SMALL_FILES, files_of

UNAUTHORISED = (401, 403)
# Some machines set this to years, to mean no limit, and a socket refuses to wait for that long.
constants.HF_HUB_ETAG_TIMEOUT = PATIENCE_SECONDS = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)


class _Bar(tqdm):
    """Shows only for a download that is worth waiting for."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"delay": 3, "leave": False, "disable": None})


def _snapshot(name: str, revision: str | None, files: Sequence[str], dry_run: bool = False) -> Any:
    options: dict[str, Any] = {"revision": revision, "dry_run": dry_run, "tqdm_class": _Bar}
    return snapshot_download(name, allow_patterns=list(files), **options)


def look_up(name: str, revision: str | None) -> tuple[Path, list[str]]:
    """The model's folder, which is named after its commit, and the names of all its files."""
    try:
        folder = Path(_snapshot(name, revision, SMALL_FILES))
    except errors.IncompleteSnapshotError as error:
        # Offline, another program has cached only the files that it reads, which may be enough.
        folder = Path(error.snapshot_path)
    try:
        return folder, [file.path for file in get_cached_repo_tree(name, revision=folder.name)]
    except errors.CachedRepoTreeNotFoundError:
        return folder, files_of(folder)


def still_to_download(name: str, folder: Path, files: Sequence[str]) -> tuple[int, dict[str, str]]:
    """The bytes of those `files` that are not cached, and the digest of each."""
    if not (lacking := [file for file in files if not (folder / file).exists()]):
        return 0, {}
    planned = _snapshot(name, folder.name, lacking, dry_run=True)
    if not (size := sum(file.file_size or 1 for file in planned if file.will_download)):
        # An earlier commit had the same weights, so this only links them into the new folder.
        download(name, lacking, folder.name)
        return 0, {}
    # The hub's tag for a file of weights is its SHA-256, which is our digest too.
    urls = {file: hf_hub_url(name, file, revision=folder.name) for file in lacking}
    facts = {
        file: get_hf_file_metadata(url, timeout=PATIENCE_SECONDS) for file, url in urls.items()
    }
    return size, {file: str(own.etag)[:DIGITS] for file, own in facts.items()}


def download(name: str, files: Sequence[str], revision: str) -> None:
    _snapshot(name, revision, files)


def explained(error: BaseException, name: str) -> str:
    """Why the hub did not give a model, with the remedy if there is one."""
    chain = [error]
    while cause := chain[-1].__cause__:
        chain.append(cause)
    statuses = {getattr(getattr(link, "response", None), "status_code", None) for link in chain}
    if any(isinstance(link, errors.GatedRepoError) for link in chain):
        return f"it is gated: accept its terms at huggingface.co/{name}, and run `hf auth login`"
    if any(isinstance(link, errors.OfflineModeIsEnabled) for link in chain):
        return "HF_HUB_OFFLINE is set and it is not cached whole: use --download-only when online"
    if not statuses.isdisjoint(UNAUTHORISED):
        return (
            "access was refused: check its name, any proxy and, if it is private, `hf auth login`"
        )
    lines = without_secrets(str(error)).strip().splitlines() or [type(error).__name__]
    return lines[0].removeprefix("Got: ").rstrip(".")
