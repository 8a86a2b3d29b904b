"""`list`: what is registered."""

from typing import Annotated

from rich.table import Table
from typer import Argument, Option

from benchmarks.cli.options import console
from benchmarks.datasets.catalogue import DATASET_GROUP, DATASETS
from benchmarks.datasets.dataset import DatasetEntry
from benchmarks.suites.backbones import TEMPLATE
from benchmarks.suites.config import as_toml, find_profile, load_config, profiles
from benchmarks.suites.registry import PROTOCOL_GROUP, SUITES
from methods import registry
from methods.errors import plain
from methods.loading import installed


def list_everything(
    method: Annotated[
        str | None, Argument(help="Show only this method, with its settings.")
    ] = None,
    profile: Annotated[str, Option(help="Whose values those settings have.")] = "paper",
) -> None:
    """Show the suites, methods, datasets, profiles and backbones; or one method's settings."""
    if method:
        return _show_method(method, find_profile(profile))
    backbones = {
        name: f"{backbone.encoder.model}, "
        + ("pre-trained" if backbone.encoder.pretrained else "from random weights")
        for profile in profiles()
        for name, backbone in load_config(
            profile, DATASETS["aviary"], SUITES["longtail"]
        ).backbones.items()
    }
    backbones[TEMPLATE] = "Any other pre-trained timm model, as timm/NAME"
    sections = {
        "Suites": {suite.name: suite.summary for suite in SUITES.values()},
        "Methods": {
            ", ".join([entry.name, *entry.aliases]): entry.summary
            for entry in registry.entries(*registry.METHODS)
        },
        "Re-balancers": {entry.name: entry.summary for entry in registry.entries("rebalancer")},
        "Plug-ins": {
            **installed(registry.GROUP),
            **installed(PROTOCOL_GROUP),
            **installed(DATASET_GROUP),
            "file.py:Class": "A method, a protocol or a dataset in your file",
            "pool:FOLDER": "Images that another tool made",
        },
        "Datasets": {entry.name: _summary(entry) for entry in DATASETS.values()},
        "Profiles": {name: profile["summary"] for name, profile in profiles().items()},
        "Backbones": backbones,
    }
    table = Table.grid(padding=(0, 2))
    for title, rows in sections.items():
        table.add_row(title, style="bold")
        for name, summary in rows.items():
            table.add_row(f"  {name}", summary)
    console.print(table, soft_wrap=False)


def _show_method(name: str, profile: str) -> None:
    is_rebalancer = plain(name) in (plain(entry.name) for entry in registry.entries("rebalancer"))
    parts = (registry.rebalancer if is_rebalancer else registry.method)(name).members
    config = load_config(profile, DATASETS["aviary"], SUITES["conventional"])
    for entry in parts:
        settings = config.of(entry)
        console.print(f"# {entry.title}: {entry.summary}\n# In the profile {profile}:")
        console.print(as_toml({entry.name: settings.model_dump(mode="json")}))
        if settings.search_space:
            console.print(f"# `tune` varies: {', '.join(settings.search_space)}")


def _summary(entry: DatasetEntry) -> str:
    folders = " and ".join(f"{layout.folders[0]}/" for layout in entry.layouts)
    return entry.summary or f"{entry.title}, from {folders}"
