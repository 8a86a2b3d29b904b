"""Writing files: whole or not at all, and only where they belong."""

import errno
import hashlib
import json
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT = ".sca-bench-draft-"
SEPARATORS = '/\\:*?"<>|' if os.name == "nt" else "/"


def write_bytes(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")  # Process numbers repeat across machines.
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        if draft.exists():
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def file_name(text: str, most_bytes: int = 100) -> str:
    """The user's text as one name in a folder. If that changes it, a hash keeps it distinct."""
    name = re.sub(r"^\.|\x00|" + "|".join(map(re.escape, SEPARATORS)), "_", text)
    if name == text and len(os.fsencode(name)) <= most_bytes:
        return name
    start = os.fsencode(name)[: most_bytes - 9].decode(errors="ignore")
    return f"{start}-{hashlib.sha256(os.fsencode(text)).hexdigest()[:8]}"


def printable(path: Path | str) -> str:
    """A path as text that any format can hold. Bytes that are not UTF-8 show as their codes."""
    return os.fsencode(path).decode(errors="backslashreplace")


def inert(text: str) -> str:
    """A cell for a CSV file. A text that a spreadsheet would run as a formula gets a quote."""
    is_formula = text.lstrip().startswith(tuple("=+-@")) and not re.fullmatch(r"[+-]?[\d.]+", text)
    return f"'{text}" if is_formula else text


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A draft that becomes `path` when the block ends, unless that has gained files meanwhile."""
    # An empty folder may be a mount point, which nothing can be renamed to or moved into.
    holder = path if path.is_dir() else path.parent
    with tempfile.TemporaryDirectory(prefix=DRAFT, dir=holder) as parent:
        (draft := Path(parent, "draft")).mkdir()
        yield draft
        if holder != path:
            draft.rename(path)
            return
        if files_in(path):
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY), str(path))
        # The files that describe the folders come last, so that they tell of nothing absent.
        for part in sorted(draft.iterdir(), key=lambda p: (p.is_file(), ".json" in p.name)):
            part.rename(path / part.name)


def files_in(folder: Path) -> list[str]:
    """The names in it, but for the drafts of `new_folder`, which a kill may leave behind."""
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith(DRAFT))
