"""What several commands share: their options, the console and the exit code."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Argument, Exit, Option

from methods.errors import InputError, comma_separated

# Without markup, so that names and paths print as they are.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

DEFAULT_OUT = Path("runs")
Methods = Annotated[
    str, Option(metavar="A,B", help="Names from `list`, file.py:Class, pool:FOLDER, or A+B.")
]
Seeds = Annotated[str, Option(metavar="0,1,2", help="Each seed has its own split and training.")]
Profile = Annotated[
    str | None, Option(help="Models and budgets. [default: mini for the aviary; else gpu or cpu]")
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; repeatable.")
]
MetaClass = Annotated[
    str | None, Option(help='What all your classes are, such as "flower". [default: object]')
]
ConfigFile = Annotated[Path | None, Option("--config", help="A TOML file of settings.")]
Out = Annotated[Path, Option(help="Where records, tables, sheets and MLflow's store go.")]
Cache = Annotated[Path | None, Option(help="Where stages' outputs go. [default: OUT/cache]")]
DryRun = Annotated[
    bool, Option("--dry-run", help="Show the plan with its time and disk, and stop.")
]
DownloadOnly = Annotated[
    bool, Option("--download-only", help="Fetch the models that it needs, and stop.")
]
ShowSettings = Annotated[
    bool, Option("--show-settings", help="A dry run that first prints the resolved settings.")
]
Cluster = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="An existing Ray cluster, whose nodes all see the cache."),
]
InProcess = Annotated[
    bool,
    Option("--in-process", help="Run in this process, without Ray or MLflow, as for a debugger."),
]
Reuse = Annotated[
    str, Option(metavar="A,B|all", help="Keep these stages' outputs, though their code changed.")
]
Redo = Annotated[
    str, Option(metavar="A,B|all", help="Run these stages again, where their code changed.")
]
SuiteName = Annotated[str, Option(help="A name from `list`, such as longtail, or file.py:Class.")]
Backbones = Annotated[
    str | None, Option(metavar="A,B", help="Classifiers, or timm models. [default: the profile's]")
]
Rebalancers = Annotated[
    str | None, Option(metavar="lws,crt", help="Second stages, each added to every method.")
]
Results = Annotated[Path, Argument(help="A folder that `run` wrote.")]
DataRoot = Annotated[Path, Option(help="The folder that holds a named dataset's.")]
DATASET_HELP = (
    "A name from `list`, class folders, a table of labels, hf:OWNER/NAME or file.py:NAME."
)
DatasetName = Annotated[str, Option(help=DATASET_HELP)]


def parse_seeds(text: str) -> list[int]:
    parts = comma_separated(text)
    if not parts or not all(part.isdecimal() for part in parts):
        raise InputError(f"--seeds takes whole numbers, such as 0,1,2, not '{text}'.")
    return list(dict.fromkeys(map(int, parts)))


def parse_numbers[Number: (int, float)](
    text: str, kind: Callable[[str], Number], option: str
) -> list[Number]:
    try:
        return list(map(kind, comma_separated(text)))
    except ValueError:
        raise InputError(f"{option} takes numbers, such as 2,10, not '{text}'.") from None


def given_settings(
    assignments: list[str] | None, meta_class: str | None
) -> list[str | tuple[str, str]]:
    return [*(assignments or []), *([("meta_class", meta_class)] if meta_class else [])]


def exit_unless(succeeded: bool) -> None:
    if not succeeded:
        raise Exit(1)
