"""How a command ends early: with one message and an exit code, and no traceback."""

import errno
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from benchmarks.cli.options import DEFAULT_OUT
from benchmarks.engine.failures import NO_ROOM, StoppedError, full_disk
from benchmarks.files import printable
from benchmarks.reporting.history import note_start
from benchmarks.reporting.records import RECORDS
from methods.errors import InputError

SIGNALS = (signal.SIGINT, signal.SIGTERM)
CONTINUE = "What was finished is kept. Run the same command again to continue."


@contextmanager
def clear_endings() -> Iterator[None]:
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        # A second signal must not cut short the stopping of the workers.
        for other in SIGNALS:
            signal.signal(other, signal.SIG_IGN)
        received.append(number)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, stop) for number in SIGNALS}
    try:
        yield
    except InputError as error:
        _end(f"Error: {error}", 2)
    except StoppedError as error:
        _end(f"Error: {error}", 1)
    except OSError as error:
        place = error.filename or "the output"
        if error.errno in NO_ROOM:
            _end(f"Error: {full_disk(place)}", 1)
        if error.errno in (errno.EROFS, errno.EACCES):
            _end(f"Error: Cannot use {place} ({error.strerror}). {CONTINUE}", 1)
        raise
    finally:
        if received:
            _end(f"Stopped. {CONTINUE}", 128 + received[0])
        for number, handler in before.items():
            signal.signal(number, handler)


def _end(message: str, code: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(code)


def refuse_other_encodings(arguments: Sequence[str]) -> None:
    """Ray and MLflow fail on a command line or a current folder that is not UTF-8."""
    for text in (*arguments, str(Path.cwd())):
        if printable(text) != text:
            raise InputError(f"'{printable(text)}' is not UTF-8. Rename it, or type it anew.")


def note_attempt(arguments: Sequence[str]) -> None:
    """Notes that a run was asked for before anything can refuse it, so that the gate knows of it.

    It reads `--out` by itself, since the command's parser may refuse another option.
    """
    runs_nothing = {"--help", "--dry-run", "--show-settings", "--download-only"} & {*arguments}
    if arguments[:1] not in (["run"], ["reproduce"]) or runs_nothing:
        return
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--out", nargs="?", type=Path)
    out = (parser.parse_known_args(arguments)[0].out or DEFAULT_OUT).expanduser()
    # The command itself refuses a folder that cannot be written to.
    with suppress(OSError):
        if (out / RECORDS).is_dir():
            note_start(out)
