"""Notes that a run was asked for before anything can refuse it, so that the gate knows of it."""

from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from benchmarks.commands.parameters import DEFAULT_OUT


def note_attempt(arguments: Sequence[str]) -> None:
    """It reads `--out` by itself, since the command's own parser may refuse another option."""
    if arguments[:1] not in (["run"], ["reproduce"]) or {"--help", "--dry-run"} & {*arguments}:
        return
    from benchmarks.report.history import note_start
    from benchmarks.report.records import RECORDS

    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--out", nargs="?", type=Path)
    out = (parser.parse_known_args(arguments)[0].out or DEFAULT_OUT).expanduser()
    # The command itself refuses a folder that cannot be written to.
    with suppress(OSError):
        if (out / RECORDS).is_dir():
            note_start(out)
