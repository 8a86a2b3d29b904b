"""Starts the command as a user does, and watches it from outside."""

import os
import shlex
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from benchmarks.engine.contents import file_digest
from benchmarks.reporting.records import read_records

PLUG_IN = """
import os
from beside import LOG
from methods.contracts import BatchMixer
from methods.settings import Settings

class CountingSettings(Settings):
    shift: float = 0.01

class Counting(BatchMixer[CountingSettings]):
    def mix(self, pixels, targets, rng):
        with open(os.path.join(os.environ.get("WATCH_FOLDER", "."), LOG), "a") as log:
            print("step", file=log)
        return pixels + self.settings.shift, targets
"""
STEPS = 40
SETTINGS = [
    *(
        "add_copies=false",
        "workers=2",
        "threads=1",
        "pool.shard_size=20",
        "sca.adapter.training.min_steps=12",
    ),
    f"backbones.mini-cnn.training.min_steps={STEPS}",
]


class Runs:
    """One command with its own folders. All its processes carry a mark in their environment."""

    def __init__(self, folder, plug_in):
        self.folder, self.out, self.mark = folder, folder / "out", uuid.uuid4().hex
        self.command = "run"
        self.methods = f"sca,{plug_in}:Counting"
        self.environment = os.environ | {
            "WATCH_FOLDER": str(folder),
            "WATCH_MARK": self.mark,
            "PYTHONPATH": str(Path(__file__).with_name("hooks")),
            "PYTHONUNBUFFERED": "1",
            "SCA_BENCH_CHECKPOINT_SECONDS": "0",
        }

    def line(self, *more):
        line = [sys.executable, "-m", "benchmarks", self.command, "--suite", "longtail"]
        line += ["--profile", "smoke", "--seeds", "0", "--methods", self.methods]
        line += ["--rebalance", "lws", "--out", self.out, *(f"--set={s}" for s in SETTINGS)]
        return list(map(str, [*line, *more]))

    def start(self, *more, before=(), **variables):
        return subprocess.Popen(
            [*before, *self.line(*more)],
            env=self.environment | variables,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *more, code=0, **options):
        return ended(self.start(*more, **options), code)

    def lines(self, name):
        return (
            (self.folder / name).read_text().splitlines() if (self.folder / name).exists() else []
        )

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                # Ray's workers overwrite their environment with their title, so the folder counts.
                marked = process.environ().get("WATCH_MARK") == self.mark
                if marked or process.cwd() == str(self.folder):
                    found.append(process)
        return found

    def results(self):
        """All that a run computed: metrics, every training's losses, and images."""
        found = {
            r.name: (r.metrics, r.curve, r.provenance["output"]) for r in read_records(self.out)
        }
        return found, {p.name: file_digest(p) for p in self.out.glob("cache/render/*/*.png")}

    def statuses(self):
        with closing(sqlite3.connect(self.out / "mlflow.db")) as db:
            return sorted(db.execute("SELECT name, status FROM runs"))


def ended(process, code=0):
    said = process.communicate(timeout=900)[0]
    assert process.returncode == code and "Traceback" not in said, said
    return said


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def with_own_mounts(script):
    """A prefix that runs `script` and then the command, with mounts that only they see."""
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if subprocess.run([*prefix, "mount -t tmpfs none /mnt"], capture_output=True).returncode:
        pytest.skip("needs mount namespaces")
    return [*prefix, f'{script}; exec "$@"', "sh"]


def quoted(path):
    return shlex.quote(str(path))
