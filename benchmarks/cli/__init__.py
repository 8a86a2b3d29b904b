"""The command line. Each command has a file, which parses its options and prints."""

import gc
import os
import sys
from io import TextIOWrapper
from typing import cast


def main() -> None:
    # Imported here, since the speed races' baseline scripts import this package and are timed.
    from benchmarks.cli.app import build_app
    from benchmarks.cli.endings import clear_endings, note_attempt, refuse_other_encodings
    from benchmarks.engine.allocator import keep_freed_memory

    # A terminal that lacks a letter of a name must not end a long run.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="replace")
    # The libraries would draw a bar for each model that they load. Downloads have a bar of ours.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    # Their advice would bury what the command prints. Errors still show.
    for library in ("DIFFUSERS", "TRANSFORMERS"):
        os.environ.setdefault(f"{library}_VERBOSITY", "error")
    keep_freed_memory()
    gc.set_threshold(100_000)  # A large index is millions of small objects, and none is garbage.
    with clear_endings():
        note_attempt(sys.argv[1:])
        refuse_other_encodings(sys.argv[1:])
        build_app(*sys.argv[1:2])()
