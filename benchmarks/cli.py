"""The command line. Each command imports its work late, so that help and errors come at once."""

import gc
import sys
from dataclasses import replace
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from rich.console import Console
from typer import Argument, Option

from benchmarks.commands.attempts import note_attempt
from benchmarks.commands.endings import clear_endings
from benchmarks.commands.options import parse_choices, refuse_other_encodings, split
from benchmarks.commands.parameters import (
    DATASET_HELP,
    DEFAULT_OUT,
    Assignments,
    Backbones,
    Cache,
    Cluster,
    ConfigFile,
    DataRoot,
    DryRun,
    Methods,
    Out,
    Profile,
    Rebalancers,
    Redo,
    Results,
    Reuse,
    Seeds,
    SuiteName,
)

app = typer.Typer(
    help="Benchmark generative data augmentation: SCA and its peers, under one protocol.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# Without markup, so that names and paths print as they are.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


@app.command()
def run(
    suite: SuiteName,
    methods: Methods = "",
    dataset: Annotated[str, Option(help=DATASET_HELP)] = "aviary",
    data_root: DataRoot = Path("data"),
    profile: Profile = None,
    backbone: Backbones = None,
    seeds: Seeds = "0,1,2",
    rebalance: Rebalancers = None,
    assignments: Assignments = None,
    file: ConfigFile = None,
    out: Out = DEFAULT_OUT,
    cache: Cache = None,
    cluster: Cluster = None,
    reuse: Reuse = "",
    redo: Redo = "",
    dry_run: DryRun = False,
) -> None:
    """Run a suite and print its table. Vanilla is always included."""
    from benchmarks.commands.folders import result_folders
    from benchmarks.commands.setup import Setup
    from benchmarks.datasets.catalogue import find_dataset
    from benchmarks.suites.catalogue import find_suite

    chosen, named = find_suite(suite), split(methods)
    if chosen.name == "ablation" and not named:
        from benchmarks.commands.reproduce import ablations

        named = ablations(profile, find_dataset(dataset), cluster, console)
    setup = Setup.check(
        suite=chosen,
        rebalancers=split(rebalance),
        backbones=split(backbone),
        methods=[*chosen.always, *named],
        dataset=find_dataset(dataset),
        profile=profile,
        seeds=seeds,
        file=file,
        assignments=assignments or [],
        cluster=cluster,
    )
    setup = replace(setup.with_copies(), choices=parse_choices(reuse, redo))
    out, cache = result_folders(out, cache, [setup.dataset.source])

    from benchmarks.commands.run import SuiteRun

    places = {"data_root": data_root, "out": out, "cache": cache}
    _exit_unless(SuiteRun(setup, **places, dry_run=dry_run, console=console).carry_out())


@app.command()
def tune(
    suite: SuiteName,
    methods: Methods = "",
    tries: Annotated[
        int, Option(min=1, max=1000, help="For each method. The first is the profile's settings.")
    ] = 8,
    classifier: Annotated[
        bool, Option("--classifier", help="First tune the classifier's recipe, by vanilla alone.")
    ] = False,
    dataset: Annotated[str, Option(help=DATASET_HELP)] = "aviary",
    data_root: DataRoot = Path("data"),
    profile: Profile = None,
    backbone: Backbones = None,
    seeds: Seeds = "7,8",
    rebalance: Rebalancers = None,
    assignments: Assignments = None,
    file: ConfigFile = None,
    out: Out = DEFAULT_OUT,
    cache: Cache = None,
    cluster: Cluster = None,
    reuse: Reuse = "",
    redo: Redo = "",
    dry_run: DryRun = False,
) -> None:
    """Search each method's settings on validation data, and write OUT/tuned.toml for --config."""
    from benchmarks.commands.folders import result_folders
    from benchmarks.commands.setup import Setup
    from benchmarks.datasets.catalogue import find_dataset
    from benchmarks.suites.catalogue import find_suite

    setup = Setup.check(
        suite=find_suite(suite),
        methods=split(methods),
        rebalancers=split(rebalance),
        backbones=split(backbone),
        dataset=find_dataset(dataset),
        profile=profile,
        seeds=seeds,
        file=file,
        assignments=assignments or [],
        cluster=cluster,
    )
    out, cache = result_folders(out, cache, [setup.dataset.source])

    from benchmarks.commands.tune import TuneRun

    search = TuneRun(
        replace(setup, choices=parse_choices(reuse, redo)),
        tries=tries,
        classifier=classifier,
        data_root=data_root,
        out=out,
        cache=cache,
        dry_run=dry_run,
        console=console,
    )
    _exit_unless(search.carry_out())


@app.command()
def reproduce(
    table: Annotated[str, Argument(help="table1 to table13, figure2 or figure4.")],
    profile: Annotated[str, Option(help="Models and budgets.")] = "paper",
    dataset: Annotated[
        str | None,
        Option(metavar="A,B", help="[default: the table's; the aviary in smoke and mini]"),
    ] = None,
    data_root: DataRoot = Path("data"),
    methods: Annotated[str, Option(metavar="A,B", help="Methods to add, such as pools.")] = "",
    seeds: Seeds = "0,1,2",
    assignments: Assignments = None,
    file: ConfigFile = None,
    out: Out = DEFAULT_OUT,
    cache: Cache = None,
    cluster: Cluster = None,
    reuse: Reuse = "",
    redo: Redo = "",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the grid, its needs and its work.")
    ] = False,
) -> None:
    """Run the grid behind one of the paper's tables, and print ours in its shape."""
    from benchmarks.commands.outline import outline
    from benchmarks.commands.report import report
    from benchmarks.commands.reproduce import run_grid, setups_for
    from benchmarks.paper.layouts import find_layout
    from benchmarks.report.formats import terminal

    setups, notes = setups_for(
        layout := find_layout(table),
        profile=profile,
        datasets=split(dataset),
        more_methods=split(methods),
        seeds=seeds,
        file=file,
        assignments=assignments or [],
    )
    print(terminal([outline(layout, setups, data_root.expanduser(), notes)]))
    if dry_run:
        return
    succeeded = run_grid(
        setups,
        data_root=data_root,
        out=out,
        cache=cache,
        cluster=cluster,
        choices=parse_choices(reuse, redo),
        console=console,
    )
    print("\n" + report(out.expanduser(), "terminal", [table]), end="")
    _exit_unless(succeeded)


@app.command()
def report(
    out: Results = DEFAULT_OUT,
    form: Annotated[
        str, Option("--format", help="terminal, md, latex, csv, or html for OUT/report.html.")
    ] = "terminal",
    table: Annotated[
        str | None,
        Option(metavar="table3,figure4|all", help="In the shapes of the paper's tables."),
    ] = None,
) -> None:
    """Make tables, or one HTML report, from the records."""
    from benchmarks.commands.report import report

    if form != "terminal":  # it is for a file, whatever the terminal can show
        cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    print(report(out.expanduser(), form, split(table)), end="")


@app.command()
def check(
    thresholds: Annotated[Path, Option(help="A TOML file of floors, ceilings and margins.")],
    out: Results = DEFAULT_OUT,
    write: Annotated[
        bool, Option("--write", help="Write that file from the results instead.")
    ] = False,
) -> None:
    """The regression gate: exit 1 if a result is out of bounds or missing."""
    from benchmarks.commands.report import check

    text, holds = check(out.expanduser(), thresholds.expanduser(), write)
    print(text, end="")
    _exit_unless(holds)


@app.command()
def augment(
    folder: Annotated[str, Argument(help="Class folders, a table of labels, or hf:OWNER/NAME.")],
    out: Annotated[Path, Option(help="A new folder for the images.")],
    method: Annotated[
        str, Option("--method", "--methods", help="A method that makes images.")
    ] = "sca",
    meta_class: Annotated[
        str | None, Option(help='What all the classes are, such as "flower". [default: object]')
    ] = None,
    preview: Annotated[
        bool, Option("--preview", help="Only a sheet, after a short training on a few classes.")
    ] = False,
    save_model: Annotated[Path | None, Option(help="A new folder for the fitted model.")] = None,
    profile: Profile = None,
    seed: Annotated[int, Option(min=0)] = 0,
    assignments: Assignments = None,
    file: ConfigFile = None,
    cache: Annotated[Path, Option(help="Where stages' outputs go.")] = Path("runs/cache"),
    cluster: Cluster = None,
    reuse: Reuse = "",
    redo: Redo = "",
    dry_run: DryRun = False,
) -> None:
    """Make new images of your own photos' classes."""
    from benchmarks.commands.folders import augment_folders
    from benchmarks.commands.setup import Setup

    named = [("meta_class", meta_class)] if meta_class else []
    given: list[Any] = [*(assignments or []), *named]
    setup = Setup.for_photos(folder, method, profile, seed, file, given, cluster)
    setup = replace(setup, choices=parse_choices(reuse, redo))
    out, cache, save_model = augment_folders(Path(folder), out, cache, save_model, preview)

    from benchmarks.commands.augment import AugmentRun

    _exit_unless(AugmentRun(setup, cache, preview, dry_run, console).carry_out(out, save_model))


@app.command()
def data(
    dataset: Annotated[str, Argument(help=DATASET_HELP)],
    data_root: DataRoot = Path("data"),
    as_json: Annotated[bool, Option("--json", help="Everything, for programs.")] = False,
    download: Annotated[bool, Option("--download", help="Fetch it from its makers first.")] = False,
    save_split: Annotated[
        Path | None, Option(help="Only write a seed's training images to this new CSV file.")
    ] = None,
    suite: Annotated[str, Option(help="The protocol of --save-split.")] = "conventional",
    seed: Annotated[int, Option(min=0, help="The seed of --save-split.")] = 0,
    assignments: Assignments = None,
    file: ConfigFile = None,
    cache: Annotated[Path, Option(help="Where what was read is remembered.")] = Path("runs/cache"),
) -> None:
    """Check a dataset: its classes, their sizes, unreadable files and duplicates."""
    from benchmarks.commands.folders import outside, writable
    from benchmarks.commands.setup import split_protocol
    from benchmarks.config.load import load_config
    from benchmarks.datasets.catalogue import find_dataset
    from benchmarks.suites.catalogue import find_suite

    entry = find_dataset(dataset)
    protocol = split_protocol(suite) if save_split else find_suite(suite)
    config = load_config("cpu", entry, protocol, file, assignments or [])
    outside(entry.source, cache)

    from benchmarks.commands import data

    if download:
        data.download(entry, writable(data_root))
    if save_split:
        return data.save_split(
            entry, data_root, protocol, config, seed, writable(cache), save_split
        )
    survey = data.Survey.of(entry, data_root, config.own_data, writable(cache).resolve())
    if as_json:
        print(survey.as_json())
    else:
        survey.show(console)
    _exit_unless(not survey.unreadable)


@app.command()
def fidelity(
    methods: Methods = "sca",
    profile: Profile = None,
    seeds: Seeds = "0,1,2",
    assignments: Assignments = None,
    file: ConfigFile = None,
    out: Out = DEFAULT_OUT,
    cache: Cache = None,
    reuse: Reuse = "",
    redo: Redo = "",
) -> None:
    """Judge generated aviary birds: right species, right habitat?"""
    from benchmarks.commands.folders import writable
    from benchmarks.commands.setup import Setup
    from benchmarks.datasets.catalogue import DATASETS

    setup = Setup.check(
        methods=split(methods),
        dataset=DATASETS["aviary"],
        profile=profile,
        seeds=seeds,
        file=file,
        assignments=assignments or [],
    )
    setup.only_synthesizers()
    setup = replace(setup, choices=parse_choices(reuse, redo))

    from benchmarks.commands.fidelity import measure_fidelity

    _exit_unless(measure_fidelity(setup, writable(cache or out / "cache"), console))


@app.command("list")
def list_everything() -> None:
    """Show the suites, methods, datasets, profiles and backbones."""
    from benchmarks.commands.listing import show_everything

    show_everything(console)


@app.command()
def ui(
    out: Results = DEFAULT_OUT,
    port: Annotated[int, Option(min=1, max=65535)] = 5000,
) -> None:
    """Open MLflow's UI on 127.0.0.1."""
    from benchmarks.commands.ui import serve

    serve(out, port)


@app.command()
def cache(
    folder: Annotated[Path, Argument(help="The folder of --out or --cache.")] = Path("runs"),
    prune: Annotated[bool, Option("--prune", help="Remove stages' outputs.")] = False,
    older_than: Annotated[
        float, Option(min=0, metavar="DAYS", help="Only those unused for so long; 0 is all.")
    ] = 30,
    stages: Annotated[str, Option(metavar="A,B", help="Only these kinds.")] = "",
    include_current: Annotated[
        bool, Option("--include-current", help="Also those that current records stand on.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what --prune would remove, and remove nothing.")
    ] = False,
) -> None:
    """Show a cache's size, or prune it. Records and exports are never touched."""
    from benchmarks.commands import cache

    found = cache.find_cache(folder)
    if prune or dry_run:
        options = {"include_current": include_current, "dry_run": dry_run}
        print(cache.prune(found, older_than, split(stages), **options), end="")
    else:
        print(cache.show(found), end="")


@app.command()
def speed(
    work: Annotated[str, Option(metavar="A,B", help="Only these races. [default: all]")] = "",
    size: Annotated[str, Option(help="small, large, or sdxl for a GPU.")] = "small",
    dataset: Annotated[str, Option(help=DATASET_HELP)] = "aviary",
    data_root: DataRoot = Path("data"),
    rounds: Annotated[int, Option(min=1, help="Of the short races; the best lap counts.")] = 2,
    assignments: Assignments = None,
    file: Annotated[Path | None, Option("--json", help="Also write the rows here.")] = None,
) -> None:
    """Time our code beside official-style and well-configured baselines."""
    from benchmarks.commands.folders import writable_file
    from benchmarks.commands.speed import measure_speed

    file = file and writable_file(file)
    measure_speed(split(work), size, dataset, data_root, rounds, assignments or [], file)


@app.command()
def pretrain(
    out: Annotated[Path, Option(help="Where the models go.")] = Path("runs/miniatures"),
    cache: Cache = None,
    budget: Annotated[float, Option(min=1e-6, help="Multiplies every part's steps.")] = 1.0,
    reuse: Reuse = "",
    redo: Redo = "",
) -> None:
    """Rebuild the miniature SDXL, the miniature CLIP and the aviary's judge."""
    from benchmarks.commands.folders import writable
    from benchmarks.commands.pretrain import pretrain

    out, choices = writable(out), parse_choices(reuse, redo)
    _exit_unless(pretrain(out, writable(cache or out / "cache"), budget, choices, console))


def _exit_unless(succeeded: bool) -> None:
    if not succeeded:
        raise typer.Exit(1)


def main() -> None:
    # A terminal that lacks a letter of a name must not end a long run.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="replace")
    gc.set_threshold(100_000)  # a large index is millions of small objects, and none is garbage
    with clear_endings():
        note_attempt(sys.argv[1:])
        refuse_other_encodings([*sys.argv[1:], str(Path.cwd())])
        app()
