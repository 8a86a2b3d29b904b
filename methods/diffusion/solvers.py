"""The diffusers scheduler that each solver's name stands for."""

from typing import Any

from diffusers import (
    DDIMScheduler,
    DPMSolverMultistepScheduler,
    EulerDiscreteScheduler,
    LCMScheduler,
)

from methods.settings import Solver


def scheduler_for(solver: Solver, checkpoints: Any) -> Any:
    """`checkpoints` is the scheduler that the model comes with, whose noise schedule is kept."""
    schedule = checkpoints.config
    match solver:
        case "checkpoint":
            return checkpoints
        case "dpm++":
            return DPMSolverMultistepScheduler.from_config(schedule)
        case "dpm++-karras":
            return DPMSolverMultistepScheduler.from_config(schedule, use_karras_sigmas=True)
        case "euler-trailing":
            return EulerDiscreteScheduler.from_config(schedule, timestep_spacing="trailing")
        case "lcm":
            return LCMScheduler.from_config(schedule)
        case "ddim":
            # Its inverse takes even strides, and has no "linspace".
            spacing = schedule.get("timestep_spacing", "leading").replace("linspace", "trailing")
            return DDIMScheduler.from_config(schedule, clip_sample=False, timestep_spacing=spacing)
