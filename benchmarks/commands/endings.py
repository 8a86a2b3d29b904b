"""How a command ends early: with one message and an exit code, and no traceback."""

import errno
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from benchmarks.execution.failures import NO_ROOM, StoppedError, full_disk
from methods.errors import InputError

SIGNALS = (signal.SIGINT, signal.SIGTERM)
CONTINUE = "What was finished is kept. Run the same command again to continue."


@contextmanager
def clear_endings() -> Iterator[None]:
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        # A second signal must not cut short the stopping of the workers.
        for own in SIGNALS:
            signal.signal(own, signal.SIG_IGN)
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
