"""`list`: what is registered."""

from rich.console import Console
from rich.table import Table

from benchmarks.config.backbones import TEMPLATE
from benchmarks.config.load import load_config, profiles
from benchmarks.datasets.catalogue import DATASETS
from benchmarks.suites.catalogue import SUITES
from methods import registry


def show_everything(console: Console) -> None:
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
            **registry.installed(),
            "file.py:Class": "A method in your own file",
            "pool:FOLDER": "Images that another tool made",
        },
        "Datasets": {entry.name: entry.summary for entry in DATASETS.values()},
        "Profiles": {name: profile["summary"] for name, profile in profiles().items()},
        "Backbones": backbones,
    }
    table = Table.grid(padding=(0, 2))
    for title, rows in sections.items():
        table.add_row(title, style="bold")
        for name, summary in rows.items():
            table.add_row(f"  {name}", summary)
    console.print(table, soft_wrap=False)
