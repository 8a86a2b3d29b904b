"""The hardware that a run has, and the resources that a stage takes of it."""

import platform
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import which
from typing import NamedTuple, get_args

import psutil

from benchmarks.engine.code import digest, library_versions
from benchmarks.files import write_text
from methods.errors import InputError
from methods.workspace import Format, Precision

DEVICES = ("nvidiactl", "dxg", "kfd")  # NVIDIA, WSL and AMD
MACHINES = "machines"
GIB = 2**30
PROCESS_BYTES = GIB
"""The memory of a process with torch and diffusers loaded."""
PER_WEIGHT = 1.5
"""Main memory for each byte of a model's files, with room for loading them."""


def _has_driver() -> bool:
    return bool(which("nvidia-smi")) or any(Path("/dev", name).exists() for name in DEVICES)


def has_gpu() -> bool:
    """Without a driver in sight, the answer does not wait for torch to load."""
    return _has_driver() and abilities()[0] > 0


def host() -> str:
    """Stands for this computer and its libraries until it reboots."""
    return digest(repr((platform.node(), psutil.boot_time(), library_versions())))


def abilities(cache: Path | None = None) -> tuple[int, Format]:
    """How many GPUs there are, and the fastest format.

    Loading torch is most of a rerun's time, so a `cache` remembers a CPU's answer until it reboots.
    """
    if cache and not _has_driver():
        for known in get_args(Format):
            if (cache / MACHINES / f"{host()}.{known}").exists():
                return 0, known
        gpus, fastest = abilities()
        if not gpus:
            write_text(cache / MACHINES / f"{host()}.{fastest}", "")
        return gpus, fastest
    import torch

    from methods import hardware

    return torch.cuda.device_count(), hardware.fastest_format()


@dataclass(frozen=True)
class Machine:
    device: str
    precision: Format
    slots: int
    """How many stages run at once."""
    threads: int
    """CPU threads for each of them."""
    replicas: int = 1
    """How many slots one training is spread over."""
    memory: int | None = None
    """Bytes for each slot, in place of each stage's own estimate."""
    cluster: str | None = None
    """The address of the Ray cluster that this stands for."""
    in_process: bool = False
    """Whether stages run one by one in the command's process, without Ray."""
    has_chosen_workers: bool = False
    """Whether the user has asked for a number of workers. Even a small job then gets them."""

    @classmethod
    def detect(
        cls,
        precision: Precision = "auto",
        slots: int | None = None,
        replicas: int = 1,
        threads: int | None = None,
        cache: Path | None = None,
    ) -> Machine:
        """By default one stage on each GPU, or up to four on the CPU."""
        from joblib import cpu_count  # Unlike os.cpu_count, it honours container limits.

        gpus, fastest = abilities(cache)
        cores = cpu_count()
        if threads and threads > cores:
            raise InputError(f"threads is {threads}, and this machine has {cores} cores.")
        slots = min(slots or gpus or 4, gpus or cores, cores // threads if threads else cores)
        return cls(
            "cuda" if gpus else "cpu",
            fastest if precision == "auto" else precision,
            slots,
            threads or cores // slots,
            min(replicas, slots),
        )

    @property
    def without_gpu(self) -> Machine:
        """The same machine as a stage that runs no model uses it."""
        return replace(self, device="cpu", threads=1)

    def __str__(self) -> str:
        spread = f", each training spread over up to {self.replicas}" if self.replicas > 1 else ""
        at_once = "in this process" if self.in_process else f"{self.slots} at a time"
        cluster = f" of the cluster {self.cluster}" if self.cluster else ""
        return f"{at_once} on {self.device.upper()}{cluster} in {self.precision}{spread}"

    def limit_threads(self) -> None:
        import torch

        torch.set_num_threads(self.threads)

    def describe(self) -> dict[str, str | int]:
        import torch

        if self.device == "cuda":
            processor = torch.cuda.get_device_name()
        else:
            processor = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
        return {"processor": processor, "precision": self.precision, "threads": self.threads}


class Resources(NamedTuple):
    cpus: int
    gpus: int
    memory: int
    """Bytes of main memory."""

    def fit_in(self, offered: Resources) -> bool:
        return all(needed <= had for needed, had in zip(self, offered, strict=True))

    def times(self, count: int) -> Resources:
        return Resources(*(count * amount for amount in self))

    def __str__(self) -> str:
        return f"{self.cpus} CPUs, {self.gpus} GPUs and {self.memory / GIB:,.1f} GiB"


def memory_for(weight_bytes: int) -> int:
    return PROCESS_BYTES + int(PER_WEIGHT * weight_bytes)
