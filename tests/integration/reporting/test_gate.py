"""`check`: its verdicts, and the bounds that it writes."""

import sys
from contextlib import redirect_stdout
from io import StringIO

import pytest
from typer import Exit

from benchmarks.cli.check import check as check_command
from benchmarks.reporting.gate import Gate
from benchmarks.reporting.history import note_end, note_start
from benchmarks.reporting.records import mark_used
from benchmarks.reporting.thresholds import read_thresholds
from methods.errors import InputError
from tests.helpers.commands import command
from tests.helpers.made_up import record, seeds


def run(out, records):
    mark_used(out, [own.save(out) for own in records])


def check(out, thresholds, write):
    """What the command prints, and whether it exits with 0."""
    with redirect_stdout(StringIO()) as printed:
        try:
            check_command(thresholds, out, write)
        except Exit:
            return printed.getvalue(), False
    return printed.getvalue(), True


@pytest.fixture
def out(tmp_path):
    run(tmp_path, [*seeds("vanilla", [50, 52, 54]), *seeds("sca", [60, 62.1, 64])])
    return tmp_path


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        ("at_least = 62\nat_most = 63\nwas = 60", "+2.0 1 ok"),
        ("at_least = 62.1", "TOO LOW"),
        ("at_most = 62", "TOO HIGH"),
        ("minus = 'vanilla'\nat_least = 10", "ok"),
        ("minus = 'vanilla'\nat_least = 11", "TOO LOW"),
        ("minus = 'copies'\nat_least = 0", "MISSING"),
        ("rebalance = 'lws'\nat_least = 0", "MISSING"),
        ("dataset = 'cub'\nat_least = 0", "MISSING"),
    ],
)
def test_floors_ceilings_margins_and_missing_cells(lines, verdict, out):
    (file := out / "t.toml").write_text(f"[[check]]\nmethod = 'sca'\nmetric = 'top1'\n{lines}")
    text, holds = check(out, file, False)
    assert " ".join(text.splitlines()[4].split()).endswith(verdict) and holds == ("ok" in verdict)


@pytest.mark.parametrize(
    "text",
    ["", "[[check]]\nmethod='a'\nmetric='b'", "[[check]]\nmethod='a'\nmetric='b'\natleast=1"],
)
def test_thresholds_that_cannot_fail_are_refused(text, tmp_path):
    (tmp_path / "t.toml").write_text(text)
    with pytest.raises(InputError, match="check"):
        read_thresholds(tmp_path / "t.toml")


def verdicts(out, lines="at_least = 55", start="method = 'sca'\nmetric = 'top1'"):
    (file := out / "t.toml").write_text(f"[[check]]\n{start}\n{lines}")
    table, holds = Gate(out).judge(read_thresholds(file))
    found = [cells[-1].text for _, cells in table.rows]
    assert holds == (set(found) == {"ok"})
    return found


def test_names_ignore_case_hyphens_and_aliases(out):
    run(out, seeds("da-fusion", [70, 70, 70], backbone="net"))
    start = "suite='LongTail'\nmethod='DiffFusion'\nmetric='Top-1'\nminus='Vanilla'\nbackbone='NET'"
    assert verdicts(out, "at_least = 17", start) == ["ok"]


@pytest.mark.parametrize(
    ("later", "holds"),
    [
        ([20, 62, 99], True),
        ([30, 72, 100], True),
        ([15, 57, 94], False),
        ([20], True),
        ([15], False),
    ],
)
def test_written_bounds_catch_five_points_on_the_same_seeds(later, holds, tmp_path):
    run(tmp_path, [*seeds("vanilla", [10, 60, 80]), *seeds("sca", [20, 62, 99])])
    check(tmp_path, file := tmp_path / "t.toml", True)
    assert all(c.at_most is None and (c.minus or c.at_least > 0) for c in read_thresholds(file))
    run(tmp_path, seeds("sca", later, provenance={"recipe": "edited"}))
    assert command(tmp_path, "check", ".", "--thresholds", file)[0] == (0 if holds else 1)


def test_written_bounds_refuse_other_seeds_failures_and_overwriting(out):
    check(out, file := out / "t.toml", True)
    run(out, [record("sca", 7, 99, provenance={"recipe": "edited"})])
    assert "OTHER SEEDS" in check(out, file, False)[0]
    run(out, [record("vanilla", 3, error="it broke")])
    assert "FAILED" in check(out, file, False)[0]
    for name, message in ((file, "exists"), (out / "new.toml", "failed")):
        with pytest.raises(InputError, match=message):
            check(out, name, True)


def test_a_distance_gets_a_ceiling(tmp_path):
    run(tmp_path, seeds("sca", [9], suite="quality", metrics={"dreamsim": 0.4}))
    check(tmp_path, file := tmp_path / "t.toml", True)
    (distance,) = (own for own in read_thresholds(file) if own.metric == "dreamsim")
    assert (distance.at_least, distance.at_most) == (None, 0.42)


@pytest.mark.parametrize("mistake", ["--methods=sac", "--no-such-option", "--set=pool.flor=1"])
def test_old_records_do_not_pass_after_a_refused_run(mistake, out):
    line = ["run", "--suite=longtail", "--out", ".", mistake]
    assert command(out, *line, "--dry-run")[0] == 2 and verdicts(out) == ["ok"]
    assert command(out, *line)[0] == 2 and verdicts(out) == ["STALE"]
    assert mistake in check(out, out / "t.toml", False)[0]
    run(out, seeds("sca", [60, 62.1, 64]))
    assert verdicts(out) == ["ok"]


def test_a_stopped_run_holds_back_its_own_cells_until_it_ends(out, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["benchmarks", "run", "--methods", "sca"])
    note_start(out, ["fewshot aviary mini sca"])
    assert verdicts(out) == ["ok"]
    note_start(out, [record("sca", 0).cell])
    record("sca", 0, 99, settings={"sca": 1}).save(out)
    assert verdicts(out) == ["STALE"]
    run(out, seeds("sca", [60, 62.1, 64]))
    note_end(out)
    assert verdicts(out) == ["ok"]
    assert "seeds 0, 1, 2; run --methods sca" in check(out, out / "t.toml", False)[0]


def test_a_failure_counts_though_the_same_trial_once_succeeded(out):
    run(out, [record("sca", 0, 60).model_copy(update={"error": "it broke"})])
    assert verdicts(out) == ["FAILED"]


def test_an_outdated_row_does_not_pass_on_either_side_of_a_margin(out):
    run(out, seeds("mixup", [70, 70, 70], provenance={"harness": "edited"}))
    assert verdicts(out) == ["OUTDATED"]
    mixup = "method = 'mixup'\nmetric = 'top1'"
    assert verdicts(out, "minus = 'sca'\nat_least = 0", mixup) == ["OUTDATED"]


def test_a_row_of_another_torch_passes_since_a_rerun_would_serve_it_from_the_cache(out):
    for method, torch in (("sca", "2.1"), ("mixup", "2.2")):
        run(out, seeds(method, [70, 70, 70], provenance={"libraries": {"torch": torch}}))
    assert verdicts(out) == ["ok"]


def test_a_margin_is_over_the_latest_row(out):
    for alpha, top1 in ((1, 10), (2, 90)):
        run(out, seeds("mixup", [top1] * 3, settings={"mixup": {"alpha": alpha}}))
    assert verdicts(out, "minus = 'mixup'\nat_least = 0") == ["TOO LOW"]
    run(out, [record("mixup", 0, error="it broke", settings={"mixup": {"alpha": 3}})])
    assert verdicts(out, "minus = 'mixup'\nat_least = 0") == ["FAILED"]


def test_a_held_out_run_hides_no_test_result(out):
    run(out, seeds("sca", [99], settings={"score_on": "held-out"}))
    assert verdicts(out, "at_least = 90") == ["TOO LOW"]
    assert verdicts(out, "at_least = 90\nsettings.score_on = 'held-out'") == ["ok"]


def test_each_number_of_shots_is_judged_and_can_be_selected(tmp_path):
    for shots, top1 in ((1, 30), (4, 70)):
        run(tmp_path, seeds("sca", [top1], suite="fewshot", settings={"fewshot": {"shots": shots}}))
    assert sorted(verdicts(tmp_path)) == ["TOO LOW", "ok"]
    for shots, verdict in ((1, "TOO LOW"), (4, "ok"), (5, "MISSING")):
        assert verdicts(tmp_path, f"at_least = 55\nsettings.fewshot.shots = {shots}") == [verdict]
    check(tmp_path, file := tmp_path / "written.toml", True)
    written = [own for own in read_thresholds(file) if own.metric == "top1"]
    assert {own.settings["fewshot.shots"]: own.at_least for own in written} == {1: 27, 4: 67}
    assert check(tmp_path, file, False)[1]
