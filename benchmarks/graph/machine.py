"""How this machine is shared among stages."""

import platform
from dataclasses import dataclass
from typing import Literal

from methods.workspace import Precision


@dataclass(frozen=True)
class Machine:
    device: str
    precision: Literal["float32", "bfloat16"]
    slots: int
    """How many stages run at once."""
    threads: int
    """CPU threads for each of them."""

    @classmethod
    def detect(cls, precision: Precision = "auto", slots: int | None = None) -> "Machine":
        """By default one stage on each GPU, or up to four on the CPU."""
        import torch
        from joblib import cpu_count  # honours container limits, unlike os.cpu_count

        from methods import hardware

        gpus, cores = torch.cuda.device_count(), cpu_count()
        slots = min(slots or gpus or 4, gpus or cores)
        if precision == "auto":
            precision = "bfloat16" if hardware.has_bfloat16() else "float32"
        return cls(hardware.device().type, precision, slots, max(1, cores // slots))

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
