"""All that wants a GPU, in one command that needs no download, Ray or MLflow.

    python -m tests.on_gpu [OUT]

Without a GPU it goes through the same steps with the miniature, to show that they work.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from benchmarks.cli.speed.random_sdxl import random_sdxl
from benchmarks.suites.config import as_toml
from sca.settings import AdapterSettings

CAPS_IN_GB = (None, 24, 16)


def full_size_settings(folder):
    """`smoke`, with SDXL's architecture at 512 px, the paper's adapter and `gpu`'s batches."""
    random_sdxl().to("cpu").save_pretrained(folder)
    torch.cuda.empty_cache()
    adapter = AdapterSettings(check_concepts=False).model_dump()
    adapter["training"] |= {"epochs": 0, "min_steps": 4, "batch_size": 16}
    return {
        "generator": {"model": str(folder), "size": 512, "gradient_checkpointing": "auto"},
        "sampling": {"steps": 20, "solver": "dpm++-karras", "guidance": 5, "batch_size": 8},
        "pool": {"floor": 1},
        "sca": {"adapter": adapter},
    }


def steps(out, settings):
    """Each step's name, its arguments, and its cap on the GPU's memory."""
    yield "device tests", ["pytest", "-q", "tests/integration/methods/test_device.py"], None
    for cap in CAPS_IN_GB if torch.cuda.is_available() else [None]:
        name = f"{cap}-GB" if cap else "whole"
        common = ["--profile", "smoke", "--config", settings, "--out", out / name]
        common += ["--cache", settings.with_name(name)]
        yield f"doctor, {name}", ["benchmarks", "doctor", "--only", "sca", *common], cap
        run = ["run", "--suite", "longtail", "--methods", "sca", "--seeds", "0", "--in-process"]
        yield f"run, {name}", ["benchmarks", *run, *common], cap


def main(out):
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        on_gpu, settings = torch.cuda.is_available(), Path(folder, "settings.toml")
        settings.write_text(
            as_toml(full_size_settings(Path(folder, "random-sdxl")) if on_gpu else {})
        )
        for name, arguments, cap in steps(out, settings):
            variables = dict(os.environ)
            if cap:
                share = min(1, cap * 10**9 / torch.cuda.mem_get_info()[1])
                variables["PYTORCH_CUDA_ALLOC_CONF"] = f"per_process_memory_fraction:{share:.4f}"
            print(f"== {name}", flush=True)
            if subprocess.run([sys.executable, "-m", *arguments], env=variables).returncode:
                failed.append(name)
    print(f"Failed: {'; '.join(failed)}." if failed else "Every step passed.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(Path(*sys.argv[1:2] or ["runs/on-gpu"])))
