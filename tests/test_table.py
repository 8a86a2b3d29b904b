from types import SimpleNamespace

from benchmarks.report.table import SuiteTable


def record(top1, tail):
    return SimpleNamespace(metrics={"top1": top1, "head": 90.0, "mid": None, "tail": tail})


def test_cells_show_sample_deviations_gaps_and_failures_as_they_are():
    rows = {
        ("net", "Vanilla"): [record(50, 10), record(52, 20), record(57, 30)],
        ("a|<b>", "SCA"): [record(80, 70), None, record(82, 70)],
        ("net", "Mixup"): [record(41.26, 5)],
    }
    assert SuiteTable(
        "Title", ("top1", "head", "mid", "tail"), rows, ["a_note"]
    ).markdown().splitlines() == [
        "**Title**",
        "",
        "| Backbone | Method | Top-1 | Head | Mid | Tail | Seeds |",
        "| --- | --- | ---: | ---: | ---: | ---: | ---: |",
        "| net | Vanilla | 53.0 ± 3.6 | 90.0 ± 0.0 | n/a | 20.0 ± 10.0 | 3 |",
        r"| a\|\<b\> | SCA | failed | failed | failed | failed | 2 of 3 |",
        "| net | Mixup | 41.3 | 90.0 | n/a | 5.0 | 1 |",
        "",
        r"- a\_note",
    ]
