"""The list of commands."""

from pkgutil import resolve_name

from typer import Typer

COMMANDS = (
    *("run", "tune", "reproduce", "report", "check", "augment", "data", "fidelity"),
    *("export", "predict", "doctor", "list", "ui", "cache", "speed", "pretrain"),
)
"""Each is the function of that name in the module of that name, but for these."""
ELSEWHERE = {"list": "listing:list_everything", "speed": "speed.command:speed"}


def build_app(typed: str = "") -> Typer:
    """If the word `typed` is a command, only that one is imported, so that it starts sooner."""
    app = Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback()
    def benchmarks() -> None:
        """Benchmark generative data augmentation: SCA and its peers, under one protocol."""

    for name in [typed] if typed in COMMANDS else COMMANDS:
        app.command(name)(resolve_name("benchmarks.cli." + ELSEWHERE.get(name, f"{name}:{name}")))
    return app
