"""`cache`: its size, and pruning it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from benchmarks.api import pruning
from methods.errors import comma_separated


def cache(
    folder: Annotated[Path, Argument(help="The folder of --out or --cache.")] = Path("runs"),
    prune: Annotated[bool, Option("--prune", help="Remove stages' outputs.")] = False,
    older_than: Annotated[
        float, Option(min=0, metavar="DAYS", help="Only those unused for so long; 0 is all.")
    ] = 30,
    stages: Annotated[str, Option(metavar="A,B", help="Only these kinds.")] = "",
    include_current: Annotated[
        bool, Option("--include-current", help="Also those that current records depend on.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what --prune would remove, and remove nothing.")
    ] = False,
) -> None:
    """Show a cache's size, or prune it. Records and exports are never touched."""
    found = pruning.find_cache(folder)
    if prune or dry_run:
        kinds = comma_separated(stages)
        text = pruning.prune(
            found, older_than, kinds, include_current=include_current, dry_run=dry_run
        )
    else:
        text = pruning.describe_cache(found)
    print(text, end="")
