"""Tables, statistics and the report, from records alone."""

import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.api.results import render_results
from benchmarks.files import write_json
from benchmarks.reporting.experiments import experiments
from benchmarks.reporting.formats import markdown
from benchmarks.reporting.html import gallery_file
from benchmarks.reporting.paper_layouts import layouts
from benchmarks.reporting.paper_tables import paper_tables
from benchmarks.reporting.records import mark_used, read_records
from benchmarks.reporting.statistics import bootstrap, difference, t_interval
from benchmarks.reporting.suite_tables import suite_tables
from benchmarks.reporting.verdict import answers
from tests.helpers.commands import command
from tests.helpers.made_up import record, seeds

ODD = ("<b>bold", "a_b & 5%", "=1+1", r"[x] \input{y} $z$ ^~ | -- 鳥")


def tables_of(records):
    return [table for found in experiments(records) for table in suite_tables(found)]


def test_cells_show_deviations_gaps_failures_and_other_seeds_as_they_are():
    records = [*seeds("vanilla", [50, 52, 57]), record("mixup", 1, 41.26), *seeds("sca", [80, 82])]
    records.append(record("sca", 2, error="it broke"))
    assert markdown(tables_of(records)).splitlines()[2:15] == [
        "| Backbone | Method | Top-1 | Head | Mid | Tail | Seeds |",
        "| --- | --- | ---: | ---: | ---: | ---: | ---: |",
        "| net | Vanilla | 53.0 ± 3.6 | 90.0 ± 0.0 | n/a | 26.5 ± 1.8 | 3 |",
        "| net | Mixup | 41.3 | 90.0 | n/a | 20.6 | 1 (seed 1) |",
        "| net | SCA | failed | failed | failed | failed | 2 of 3 |",
        "",
        "- SCA: failed (it broke).",
        "",
        "**Long-tail accuracy (%) on aviary, profile mini: Top-1 minus that of Vanilla, paired by seed**",  # noqa: E501
        "",
        "| Backbone | Method | Difference | 95% over seeds | 95% over test images | Seeds |",
        "| --- | --- | ---: | ---: | ---: | ---: |",
        "| net | Mixup | -10.7 | n/a | n/a | 1 |",
    ]


def test_other_settings_code_or_data_never_share_a_cell(tmp_path):
    records = [
        record("vanilla", 0, 10, provenance={"recipe": "old"}),
        record("vanilla", 1, 20),
        record("sca", 1, 30, settings={"sca": {"drop": 0.1}}),
        record("sca", 0, 40, settings={"sca": {"drop": 0.2}, "classifier": {"rate": 2}}),
        record("sca", 0, 50, provenance={"data": "other"}),
    ]
    first, gaps, second = sorted(tables_of(records), key=lambda table: "other" in table.title)
    assert [line[1:3] for line in first.lines] == [
        ["Vanilla", "20.0"],
        ["SCA (classifier.rate = 1, sca.drop = 0.1)", "30.0"],
        ["SCA (classifier.rate = 2, sca.drop = 0.2)", "40.0"],
    ]
    assert "1 earlier records" in first.notes[-1] and second.lines[0][2] == "50.0"
    assert [line[2] for line in gaps.lines] == ["+10.0"]
    for own in records[:2]:
        mark_used(tmp_path, [own.save(tmp_path)])
    mark_used(tmp_path, records[:1])  # the old code is run again
    assert tables_of(read_records(tmp_path))[0].lines[0][2] == "10.0"


def test_a_method_added_to_an_old_folder_is_compared_with_a_note_on_what_differs():
    then = {"harness": "old", "version": "0.3.2", "libraries": {"torch": "2.1"}}
    now = {"harness": "new", "version": "0.4.0", "libraries": {"torch": "2.2"}, "inputs": "a"}
    later = {"provenance": now, "settings": {"classifier": {"rate": 1, "a new setting": 2}}}
    records = [record("vanilla", 0, 21, provenance=then), record("sca", 0, 90, provenance=then)]
    records += [record("vanilla", 0, 20, **later), record("mixup", 0, 25, **later)]
    table, gaps = tables_of(records)
    assert [line[1:3] for line in gaps.lines] == [["Mixup", "+5.0"], ["SCA", "+70.0"]]
    note = "SCA: made earlier, with other code for the classifier (release 0.3.2), torch 2.1 in"
    assert table.notes[0].startswith(note)
    assert "SCA is best" in next(answers(experiments(records)[0]))
    shaped = paper_tables(layouts()["table3"], experiments(records))[0]
    assert shaped.lines[4][2] == "90.00 (1)" and table.notes[0] in shaped.notes


def test_seeds_under_two_versions_of_a_library_share_a_cell_with_a_note():
    (table,) = tables_of(
        [record("sca", n, provenance={"libraries": {"torch": f"2.{n}"}}) for n in (0, 1)]
    )
    assert table.lines[0][-1] == "2" and "torch 2.0 and 2.1" in table.notes[0]


@pytest.mark.parametrize(("strata", "gained"), [([1] * 8, 1), ([2] * 4, 2), ([8], 8)])
def test_a_test_that_cannot_show_its_noise_gives_no_interval(strata, gained):
    records = [
        record(method, seed, hits=np.arange(8) < right)
        for method, right in (("vanilla", 0), ("sca", gained))
        for seed in range(3)
    ]
    thin = [
        r.model_copy(update={"outcomes": r.outcomes.model_copy(update={"strata": strata})})
        for r in records
    ]
    assert tables_of(thin)[1].lines[0][2:5] == [f"+{100 * gained / 8}", "n/a", "n/a"]
    assert "beyond" not in next(answers(experiments(thin)[0]))


@pytest.mark.parametrize("lead", [0, 0.04])
def test_a_tie_has_no_winner(lead):
    records = [
        *seeds("vanilla", [50, 60]),
        *seeds("sca", [60, 50 + lead]),
        *seeds("mixup", [9, 11]),
    ]
    (answer,) = answers(experiments(records)[0])
    assert " tie: Top-1 55.0." in answer and "Mixup, by 45.0 points" in answer
    assert "is best" not in answer and "by 0.0" not in answer


@pytest.mark.parametrize(("dataset", "mark"), [("aviary", ""), ("cub", " (stand-in)")])
def test_on_photos_a_stand_ins_row_is_marked_and_not_ranked(dataset, mark):
    generator = {"generator": {"model": "miniature-sdxl"}}
    records = [
        record("vanilla", 0, 20, dataset=dataset),
        record("sca", 0, 90, dataset=dataset, settings=generator),
    ]
    shaped = paper_tables(layouts()["table3"], experiments(records))[0]
    for table in (*tables_of(records), shaped):
        assert f"SCA{mark}" in [line[1] for line in table.lines]
    assert ("SCA" in next(answers(experiments(records)[0]))) == (not mark)


@given(st.integers(0, 2**32), st.integers(2, 9))
def test_the_interval_over_seeds_is_scipys(seed, count):
    first, second = np.random.default_rng(seed).normal(70, 5, (2, count))
    theirs = stats.ttest_rel(first, second).confidence_interval(0.95)
    assert t_interval((first - second).tolist()) == pytest.approx(tuple(theirs))


def test_the_bootstrap_is_scipys():
    rng = np.random.default_rng(0)
    hard = rng.random(800)
    hits = {m: rng.random((3, 800)) * 0.3 + hard < p for m, p in (("vanilla", 0.7), ("sca", 0.75))}
    records = [
        record(m, seed, hits=own) for m, all_ in hits.items() for seed, own in enumerate(all_)
    ]
    ours = difference(*reversed(experiments(records)[0].rows))
    options = {"method": "percentile", "rng": rng, "n_resamples": 3000}
    sides = [100 * hits[method].mean(0) for method in ("sca", "vanilla")]
    theirs = stats.bootstrap(sides, lambda a, b, axis: (a - b).mean(axis), paired=True, **options)
    assert ours.over_images == pytest.approx(tuple(theirs.confidence_interval), abs=0.2)
    strata = [rng.integers(-1, 2, 40), rng.integers(0, 4, 400)]
    theirs = stats.bootstrap(
        strata, lambda a, b, axis: (a.mean(axis) + b.mean(axis)) / 2, **options
    )
    ours = bootstrap(np.concatenate(strata), [40, 400])
    assert ours == pytest.approx(tuple(theirs.confidence_interval), abs=0.015)


def test_the_answer_names_the_winner_its_lead_the_noise_and_the_cost():
    records = [*seeds("vanilla", [50, 60, 70]), *seeds("sca", [60, 71, 79]), record("mixup", 0, 99)]
    (answer,) = answers(experiments([*records, *seeds("copies", [70, 60, 77])])[0])
    facts = r"SCA|Vanilla|Copies|Mixup|beyond|within|(?<= )[+-]?\d+(?:\.\d)?"
    assert re.findall(facts, answer) == [
        *("SCA", "70.0"),
        *("Vanilla", "10.0", "beyond", "+7.5", "+12.5"),
        *("Copies", "1.0", "within", "-25.2", "+27.2"),
        *("SCA", "30", "70", "Vanilla"),  # These are the costs.
        "1",  # Mixup has one seed, and is not ranked.
    ]


def as_published(layout, **more):
    """A record for each printed cell but the averages and the improvements."""
    from benchmarks.reporting.paper_tables import _places

    sole = {
        axis: getattr(layout, f"{axis}s")[:1]
        for axis in ("backbone", "dataset", "method", "metric")
    }
    found = {}
    for down, line in zip(_places(layout, layout.rows), layout.values, strict=False):
        for across, text in zip(_places(layout, layout.columns), line, strict=False):
            place = {axis: next(iter(own), "") for axis, own in sole.items()} | down | across
            key = (place["backbone"], place["dataset"], place["method"])
            found.setdefault(key, {})[place["metric"]] = None if text == "n/a" else float(text)
    return [
        record(
            method.partition("+")[0],
            0,
            metrics=metrics,
            rebalance=method.partition("+")[2] or None,
            **{
                "suite": layout.suite_for(dataset),
                "dataset": dataset,
                "backbone": backbone,
                "profile": "paper",
            }
            | more,
        )
        for (backbone, dataset, method), metrics in found.items()
    ]


@pytest.mark.parametrize("name", [f"table{number}" for number in range(1, 14) if number != 7])
def test_fed_the_published_cells_we_give_the_published_averages(name):
    layout = layouts()[name]
    ours, theirs = paper_tables(layout, experiments(as_published(layout)))
    assert ours.header == theirs.header and theirs.is_published and not ours.is_published
    slips = {
        names[-1]: own.mean
        for (names, cells), (_, printed) in zip(ours.rows, theirs.rows, strict=True)
        for own, their in zip(cells, printed, strict=True)
        if own.mean != pytest.approx(their.mean, abs=0.0051)
    }
    known = {"Vanilla": 92.42, "CutMix": 93.09, "Mixup": 92.96, "DA-Fusion": 92.34}
    assert slips == pytest.approx(known if name == "table1" else {}, abs=0.0051)


def test_published_values_stand_beside_ours_only_on_the_papers_data_and_settings():
    layout = layouts()["table2"]

    def first_line(records):
        return paper_tables(layout, experiments(records))[0].lines[0][2:]

    assert first_line(as_published(layout))[0] == "69.61 (1) [69.61; +0.00]"
    for other in ({"profile": "gpu"}, {"provenance": {"changed": ["generator.model"]}}):
        assert first_line(as_published(layout, **other))[::5] == ["69.61 (1)", "80.40 (1)"]
    assert first_line(as_published(layout, dataset="aviary")) == ["98.80 (1)"] * 2
    first, *rest = as_published(layout)
    assert first_line(rest)[::5] == ["missing", "n/a"]
    assert first_line([first.model_copy(update={"seed": 1}), *rest])[5] == "n/a"


def test_a_papers_table_is_titled_by_the_shots_that_were_run():
    layout = layouts()["table2"]
    records = [
        own
        for shots in (4, 10)
        for own in as_published(layout, settings={"fewshot": {"shots": shots}})
    ]
    titles = [table.title for table in paper_tables(layout, experiments(records))]
    assert sorted(titles[:2]) == [
        f"Table 2, {shots}-shot top-1 (%): measured, profile paper" for shots in (10, 4)
    ]


@pytest.mark.parametrize("name", ["table4", "table9"])
def test_a_papers_table_takes_plug_ins_and_copies_and_names_what_it_leaves_out(name):
    layout = layouts()[name]
    first, *_ = records = as_published(layout)
    for method, title in (("copies", "Copies"), ("mine", "Mine"), ("sca-mlp", "MLP")):
        changes = {"method": method, "titles": {"method": title}}
        records.append(first.model_copy(update=changes))
    ours = paper_tables(layout, experiments(records))[0]
    lines = ours.lines if name == "table4" else list(zip(ours.header, *ours.lines, strict=True))
    cells = {line[name == "table4"]: line[1 + (name == "table4")] for line in lines}
    assert cells["Copies"] == cells["Mine"] == cells["Vanilla"].partition(" [")[0]
    assert "; +0.00]" in cells["SCA"] and "MLP" not in cells
    assert any(note.startswith("Left out") and "MLP" in note for note in ours.notes)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("odd")
    for name in ("vanilla", "sca", *ODD):
        extra = {"notes": [f"Too few test images: {name}."], "provenance": {"pool": "p"}}
        for own in seeds(name, [50 + len(name), 60], **extra):
            own.save(out)
    dot = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="
    pair = {"source": dot, "image": dot, "prompt": f"a {ODD[0]}", "kept": False}
    write_json(gallery_file(out, "p"), [{"name": ODD[0], "real": 1, "pairs": [pair]}])
    return out


def test_names_stay_text_in_markdown_and_csv(out):
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("js-default").parse(render_results(out, "md", []))
    texts = {token.children[0].content for token in tokens if len(token.children or ()) == 1}
    assert set(ODD) <= texts
    rows = list(csv.DictReader(io.StringIO(render_results(out, "csv", []))))
    assert {row["row"] for row in rows} == {"Vanilla", "SCA", "'=1+1", *ODD} - {"=1+1"}
    assert sum(float(row["top1"]) for row in rows[:2]) / 2 == 58.5


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX"
)
@pytest.mark.parametrize("tables", [[], list(layouts())])
def test_the_latex_compiles_and_names_stay_text(tables, out, tmp_path):
    (tmp_path / "t.tex").write_text(render_results(out, "latex", tables), encoding="utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, check=True, input=b"")
    text = subprocess.check_output(["pdftotext", "t.pdf", "-"], cwd=tmp_path, text=True)
    names = ["Table 13", "79.17"] if tables else [*ODD[:3], r"\input{y}"]
    assert all(name in text for name in names) and "Overfull" not in (tmp_path / "t.log").read_text(
        "latin-1"
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_in_a_browser(out):
    from playwright.sync_api import sync_playwright

    render_results(out, "html", [])
    with sync_playwright() as browsers:
        page = browsers.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto((out / "report.html").as_uri())
        assert [url for url in asked if not url.startswith("data:")] == [page.url]
        assert f"{ODD[3]} is best" in page.locator("#answer").inner_text()
        assert page.locator("#answer").bounding_box()["y"] < 200
        assert set(ODD) <= set(page.locator("tbody th").all_inner_texts())
        assert (
            page.locator("details[open] figcaption").first.inner_text() == f"Rejected. a {ODD[0]}"
        )
        assert ODD[0] in page.locator("svg text").all_text_contents()
        assert page.locator("table b, svg b").count() == 0
        assert page.locator("img").first.evaluate("image => image.naturalWidth") == 1
        assert "published" in page.locator("h4").last.inner_text()
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.parametrize("form", ["md", "html"])
def test_a_report_loads_nothing_slow(form, out):
    code, _, errors, slow = command(out, "report", ".", "--format", form)
    assert (code, errors, slow) == (0, [], set())


def test_a_damaged_or_newer_record_is_named(tmp_path):
    for text, message in (("{", "is damaged"), ('{"format": 2}', "newer release")):
        (tmp_path / "records").mkdir(exist_ok=True)
        (tmp_path / "records/a.json").write_text(text)
        code, _, errors, _ = command(tmp_path, "report", ".")
        assert code == 2 and message in errors[0]


def test_rotating_folds_are_pooled_into_one_test():
    hits = np.random.default_rng(0).random((2, 20)) < [[0.9], [0.4]]

    def interval(parts):
        records = [
            record(name, seed, hits=row[part], provenance={"fold": f"{part}"})
            for name, row in zip(("sca", "vanilla"), hits, strict=True)
            for seed, part in enumerate(parts)
        ]
        vanilla, sca = experiments(records)[0].rows
        return difference(sca, vanilla).over_images

    folds = [slice(start, start + 4) for start in range(0, 20, 4)]
    assert interval(folds) == interval([slice(0, 20)]) == interval([*folds, folds[0]]) is not None
    assert interval(folds[:1]) is None
