"""From one run over datasets and shots, with the guide's plug-in, to a paper's table and curves."""

import csv
import io
import re
import shutil
import subprocess
from contextlib import chdir

import pytest

from benchmarks.api import InputError, load_results, run_suite
from benchmarks.api.results import read_experiments
from benchmarks.reporting.comparison import comparisons
from benchmarks.reporting.curves import draw_curves
from benchmarks.reporting.experiments import experiments
from methods import registry
from tests.helpers.commands import invoke
from tests.helpers.images import blobs, save
from tests.helpers.made_up import seeds
from tests.helpers.plans import GUIDE

ARTICLE = r"""\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}
\input{fewshot-smoke}\noindent\includegraphics[width=\linewidth]{fewshot-smoke.pdf}\end{document}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    (folder / "lora.py").write_text(re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1])
    # Their labels are arbitrary, so that the scores differ from cell to cell.
    for first, name in ((0, "a_100%"), (100, "b & c")):
        for number in range(first, first + 36):
            save(blobs(number), folder / name / f"class {number % 3}" / f"{number}.png")
    run = "run --suite fewshot --profile smoke --seeds 0,1 --shots 1,2,4,8 --in-process --methods"
    more = ["lora.py:Lora", "--dataset", "a_100%,b & c", "--set", "lora.training.min_steps=2"]
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "_entries", dict(registry._entries))
        assert invoke(*run.split(), *more)[0] == 0
    assert invoke("report", str(folder / "runs"), "--to", str(folder / "paper"))[0] == 0
    return folder


def test_the_table_and_the_curves_are_the_means_of_the_tidy_rows(folder):
    frame = load_results(folder / "runs")
    (comparison,) = comparisons(read_experiments([folder / "runs"]))
    table, means = comparison.table(), frame.groupby(["row", "dataset", "shots"]).top1.mean()
    assert table.columns[:2] == ["a_100%, 1-shot", "a_100%, 2-shot"] and len(frame) == 48
    assert means.nunique() > 3
    for (_, name), cells in table.rows:
        assert [cell.mean for cell in cells] == pytest.approx([*means[name], means[name].mean()])
    drawn = draw_curves(comparison).axes[1].containers[-1].lines[0]
    assert drawn.get_xydata().tolist() == [
        list(pair) for pair in means["Lora (stand-in)"]["b & c"].items()
    ]
    rows = list(
        csv.DictReader(io.StringIO(invoke("report", str(folder / "runs"), "--format", "csv")[1]))
    )
    assert [float(row["top1"]) for row in rows] == frame.top1.tolist()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_the_fragment_compiles_inside_an_article(folder):
    (folder / "paper/article.tex").write_text(ARTICLE)
    command = ["pdflatex", "-halt-on-error", "article"]
    result = subprocess.run(command, cwd=folder / "paper", capture_output=True, input=b"")
    assert result.returncode == 0 and b"Overfull" not in result.stdout


def test_rerun_repeats_a_trial_and_names_what_differs(folder, own_registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = next(folder.glob("runs/records/*_lora_*"))
    with pytest.raises(InputError, match="plug-in"):
        invoke("rerun", str(file))
    again = ["--in-process", "--method", f"{folder}/lora.py:Lora"]
    printed = invoke("rerun", str(file), *again)[1]
    assert "The scores are the same." in printed and "The conditions are the same." in printed
    text = re.sub(r'"top1":[\d.]+', '"top1":1.5', file.read_text())
    (tmp_path / "old.json").write_text(re.sub(r'"torch":"[^"]*"', '"torch":"1.0"', text))
    printed = invoke("rerun", "old.json", *again)[1]
    assert "top1: 1.5, now" in printed and 'libraries.torch: "1.0", now' in printed


def test_two_folders_merge_and_python_runs_a_suite(folder, tmp_path):
    options = {"seeds": [0, 1], "shots": [1], "profile": "smoke", "in_process": True}
    more = run_suite("fewshot", "mixup", datasets=folder / "b & c", out=tmp_path, **options)
    assert more.method.tolist() == ["vanilla", "vanilla", "mixup", "mixup"]
    both = load_results(folder / "runs", tmp_path)
    assert len(both) == 50 and both.table.nunique() == 8


def test_the_best_is_bold_but_never_the_ceiling():
    scores = {"vanilla": ([50, 52], [70, 72]), "sca": ([60, 62], [65, 67])}
    records = [
        record
        for method, columns in (scores | {"more-real": ([90, 92], [90, 92])}).items()
        for imbalance, values in zip((0.01, 0.1), columns, strict=True)
        for record in seeds(method, values, settings={"longtail": {"imbalance": imbalance}})
    ]
    assert comparisons(experiments(records))[0].table().texts(str, "[{}]") == [
        ["Backbone", "Method", "imbalance 10", "imbalance 100", "Avg."],
        ["net", "Vanilla", "[71.0 ± 1.4]", "51.0 ± 1.4", "61.0 ± 1.4"],
        ["net", "More real", "91.0 ± 1.4", "91.0 ± 1.4", "91.0 ± 1.4"],
        ["net", "SCA", "66.0 ± 1.4", "[61.0 ± 1.4]", "[63.5 ± 1.4]"],
    ]
