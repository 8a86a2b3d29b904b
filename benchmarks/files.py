"""Writing files: whole or not at all, and only where they belong."""

import hashlib
import json
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SEPARATORS = '/\\:*?"<>|' if os.name == "nt" else "/"


def write_bytes(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")  # process numbers repeat across machines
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


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A draft that becomes `path` when the block ends, unless that has gained files meanwhile."""
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as parent:
        (draft := Path(parent, "draft")).mkdir()
        yield draft
        draft.rename(path)
