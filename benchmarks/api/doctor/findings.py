"""What a check found, and what to do about a failure."""

import traceback
from dataclasses import dataclass, field

import torch
from safetensors import SafetensorError

from benchmarks.engine.failures import Failure
from methods.errors import InputError

REMEDIES: dict[type[Exception] | tuple[type[Exception], ...], str] = {
    (InputError, FloatingPointError): "",  # Their messages have their own.
    (torch.OutOfMemoryError, MemoryError): (
        "Stop other programs on the GPU. If there are none, set generator.gradient_checkpointing="
        "true, lower generator.size, or use a larger card."
    ),
    (SafetensorError, OSError): (
        "A model's file is damaged or missing. Delete its folder, or its copy in HF_HOME, and get "
        "it again."
    ),
    ImportError: "A library is missing or too old. Install again with -c constraints.txt.",
}
OTHERWISE = (
    "If you have named a model of your own, check that it is of the same kind as the profile's. "
    "Otherwise install again with -c constraints.txt, and attach this report to a bug."
)


@dataclass
class Finding:
    name: str
    seconds: float = 0.0
    peak_bytes: int = 0
    facts: list[str] = field(default_factory=list)
    problem: str | None = None
    """The cause and the remedy."""
    log: str = ""

    def fail(self, error: Exception, where: str) -> None:
        """Call this while `error` is being handled."""
        failure = Failure.of(traceback.format_exc())
        cause = Failure.of(str(error) or type(error).__name__).log.strip()
        if not isinstance(error, InputError):
            cause, self.log = cause.splitlines()[0], failure.log
        remedies = (text for kinds, text in REMEDIES.items() if isinstance(error, kinds))
        self.problem = f"{where}: {cause} {next(remedies, OTHERWISE)}".strip()
