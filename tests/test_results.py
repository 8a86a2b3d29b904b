"""The committed records still open, and the published tables are theirs."""

from collections import defaultdict
from pathlib import Path

from benchmarks.report.records import read_record
from benchmarks.report.table import cell
from benchmarks.suites.catalogue import SUITES
from methods import registry

ROOT = Path(__file__).parents[1]


def test_every_row_of_the_tables_and_the_readme_is_the_mean_of_its_records():
    rows = defaultdict(list)
    for record in map(read_record, (ROOT / "results/records").iterdir()):
        title = registry.method(record.method).title
        if record.rebalance:
            title += f" + {registry.rebalancer(record.rebalance).title}"
        rows[f"{record.suite}-{record.dataset}-{record.profile}", title].append(record)
    assert len(rows) == 21
    for (table, title), records in rows.items():
        cells = {
            key: cell([record.metrics[key] for record in records])
            for key in SUITES[records[0].suite].columns
        }
        line = f"| {title} | {' | '.join(cells.values())} | {len(records)} |"
        assert line in (ROOT / f"results/tables/{table}.md").read_text(encoding="utf-8")
        if "aviary" in table and title in ("Vanilla", "DA-Fusion", "SCA", "Copies"):
            headline = f"| {cells['top1']} | {cells['tail']} |"
            assert headline in (ROOT / "README.md").read_text(encoding="utf-8")
