"""What went wrong in a stage, in a form that is safe to store and to show."""

import errno
import os
import re
from typing import NamedTuple, Self

SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
SHORTEST_SECRET = 8
"""Shorter values, such as `true`, are switches."""
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class Failure(NamedTuple):
    cause: str
    log: str

    @classmethod
    def of(cls, log: str, cause: str | None = None) -> Self:
        log = without_secrets(log)
        return cls(cause or log.strip().splitlines()[-1], log)

    @property
    def is_full_disk(self) -> bool:
        """This goes by the message, since each library raises a different error."""
        return any(os.strerror(number) in self.log for number in NO_ROOM)


class StoppedError(Exception):
    """The run cannot go on. The message says why, and what to do."""


def without_secrets(text: str) -> str:
    for name, value in sorted(os.environ.items(), key=lambda item: -len(item[1])):
        if SECRET_NAME.search(name) and len(value) >= SHORTEST_SECRET:
            text = text.replace(value, f"${name}")
    return re.sub(r"(?<=://)[^/\s@]+@", "", text)


def full_disk(place: object) -> str:
    return (
        f"The disk that holds {place} is full. Nothing finished is lost: make room (`cache` shows "
        "what can go), and run the same command again."
    )
