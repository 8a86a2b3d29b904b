"""How this machine is shared among stages."""

import platform
from dataclasses import dataclass
from pathlib import Path
from shutil import which

from methods.workspace import Format, Precision

DEVICES = ("nvidiactl", "dxg", "kfd")  # NVIDIA, WSL and AMD


def has_gpu() -> bool:
    """Without a driver in sight, the answer does not wait for torch to load."""
    if not (which("nvidia-smi") or any(Path("/dev", name).exists() for name in DEVICES)):
        return False
    import torch

    return torch.cuda.is_available()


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

    @classmethod
    def detect(
        cls, precision: Precision = "auto", slots: int | None = None, replicas: int = 1
    ) -> "Machine":
        """By default one stage on each GPU, or up to four on the CPU."""
        import torch
        from joblib import cpu_count  # honours container limits, unlike os.cpu_count

        from methods import hardware

        gpus, cores = torch.cuda.device_count(), cpu_count()
        slots = min(slots or gpus or 4, gpus or cores)
        if precision == "auto":
            precision = hardware.fastest_format()
        threads = max(1, cores // slots)
        return cls(hardware.device().type, precision, slots, threads, min(replicas, slots))

    def __str__(self) -> str:
        spread = f", each training spread over {self.replicas}" if self.replicas > 1 else ""
        return f"{self.slots} at a time on {self.device.upper()} in {self.precision}{spread}"

    def occupy(self) -> None:
        import torch

        torch.set_num_threads(self.threads)

    def describe(self) -> dict[str, str | int]:
        import torch

        if self.device == "cuda":
            processor = torch.cuda.get_device_name()
        else:
            processor = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
        return {"processor": processor, "precision": self.precision, "threads": self.threads}
