"""Runs one step as a script of its own: `python -m benchmarks.cli.speed.stock STEP.json`."""

import json
import sys
from pathlib import Path
from pkgutil import resolve_name

step = json.loads(Path(sys.argv[1]).read_bytes())
resolve_name(f"{__package__}.{step.pop('step')}")(**step)
