"""The list of commands."""

from pkgutil import resolve_name
from typing import Annotated

from typer import Exit, Option, Typer

from benchmarks import __version__

COMMANDS = (
    *("run", "tune", "reproduce", "report", "check", "augment", "data", "fidelity"),
    *("export", "predict", "doctor", "rerun", "list", "ui", "cache", "speed", "pretrain"),
)
"""Each is the function of that name in the module of that name, but for these."""
ELSEWHERE = {"list": "listing:list_everything", "speed": "speed.command:speed"}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"sca-bench {__version__}")
        raise Exit


Version = Annotated[
    bool, Option("--version", callback=_print_version, is_eager=True, help="Print it, and stop.")
]


def build_app(typed: str = "") -> Typer:
    """If the word `typed` is a command, only that one is imported, so that it starts sooner."""
    app = Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback()
    def benchmarks(version: Version = False) -> None:
        """Benchmark generative data augmentation: SCA and its peers, under one protocol."""

    needed = {"--version": [], **{name: [name] for name in COMMANDS}}.get(typed, COMMANDS)
    for name in needed:
        app.command(name)(resolve_name("benchmarks.cli." + ELSEWHERE.get(name, f"{name}:{name}")))
    return app
