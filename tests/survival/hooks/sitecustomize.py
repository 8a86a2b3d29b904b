"""Loaded by every process of a run under test. Notes each finished stage, and kills on request."""

import os
import signal
import sys
from pathlib import Path

FOLDER = Path(os.environ["WATCH_FOLDER"])


def die_once(place):
    if os.environ.get("WATCH_KILLS") == "always" or not (FOLDER / place).exists():
        (FOLDER / place).touch()
        os.kill(os.getpid(), signal.SIGKILL)


def watch(event, arguments):
    if event != "os.rename" or not str(arguments[0]).endswith(".draft"):
        return
    source, target = Path(arguments[0]), Path(arguments[1])
    if target.suffix == ".pt":
        if os.environ.get("WATCH_KILLS") and target.exists():
            die_once(f"checkpoint {target.stem}")
        return
    if os.environ.get("WATCH_KILLS"):
        die_once(f"stage {source.parent.name}")
    with (FOLDER / "finished").open("a") as log:
        print(source.parent.name, target.name, file=log)


sys.addaudithook(watch)
