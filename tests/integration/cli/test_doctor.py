"""`doctor` passes on sound models, fails clearly on a broken one, and its rates reach dry runs."""

import shutil

import pytest
from PIL import Image

from benchmarks.api.doctor import timing
from benchmarks.api.doctor.checks import checks_for
from benchmarks.engine.models import SHIPPED
from benchmarks.reporting.rates import Key, Rate, Rates, Work
from methods.diffusion.sampler import Sampler
from methods.settings import ComputeCost
from tests.helpers.commands import invoke


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_smoke_passes_and_later_dry_runs_use_its_rates(tmp_path):
    code, printed = invoke("doctor", "--profile", "smoke")
    assert code == 0 and "FAILED" not in printed and "over " not in printed
    assert "| table4 |" in (tmp_path / "runs/doctor.md").read_text("utf-8")
    # The sheet has a row for each of eight generators, and three for the sampler.
    assert Image.open(tmp_path / "runs/doctor.png").height == 11 * 256
    rates = Rates.read(tmp_path / "runs/cache")
    slow = [rate.model_copy(update={"seconds": 3600.0}) for rate in rates.rates]
    Rates(machine=rates.machine, rates=slow).save(tmp_path / "runs/cache")
    cell = ["reproduce", "table3", "--profile", "smoke", "--only", "mixup", "--seeds", "0"]
    # Six steps of 16 images, at three passes for each, and an hour for each pass.
    assert " 288.0 " in invoke(*cell, "--dry-run")[1]
    dry = invoke("run", "--suite", "longtail", "--profile", "smoke", "--seeds", "0", "--dry-run")[1]
    assert "16 days" in dry and "Memory: " in dry  # The 90 test images take a pass each.


def test_damaged_weights_fail_their_check_and_no_other(tmp_path):
    folder = shutil.copytree(SHIPPED / "miniature-sdxl", tmp_path / "broken")
    weights = folder / "unet/diffusion_pytorch_model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    arguments = "doctor --profile smoke --only real-guidance,mini-cnn --set generator.model=broken"
    code, printed = invoke(*arguments.split())
    assert code == 1 and "mini-cnn: ok" in printed
    assert "real-guidance: FAILED" in printed and "(broken)" in printed and "damaged" in printed
    assert "Traceback" in (tmp_path / "runs/doctor.md").read_text("utf-8")


def test_a_sampler_that_departs_from_stock_fails(monkeypatch):
    start = Sampler.__init__

    def with_other_guidance(self, base, settings):
        start(self, base, settings.changed(guidance=settings.guidance + 1))

    monkeypatch.setattr(Sampler, "__init__", with_other_guidance)
    code, printed = invoke("doctor", "--profile", "smoke", "--only", "real-guidance")
    assert code == 1 and "differs from stock diffusers" in printed


def test_the_paper_profiles_checks_cover_each_of_its_generators(configure):
    names = [check.name for check in checks_for(configure(profile="paper"))]
    assert {"sca", "sca-sd15", "da-fusion", "diffusemix", "ip-adapter", "vlm"} <= set(names)


def test_a_rate_leaves_out_the_first_batch():
    reports = [timing._Report("a", done, 24, time) for done, time in ((0, 0), (8, 50), (24, 54))]
    assert timing._whole_time(reports) == 6


def test_a_rate_serves_only_its_own_model_and_size(configure):
    generator = configure().generator
    rate = Rate(key=Key(generator.model, 32, False, False, "a"), seconds=2, peak_bytes=1)
    work = [Work(ComputeCost(model, 5), "b") for model in (generator, generator.changed(size=64))]
    total = Rates(machine="", rates=[rate]).total(work)
    assert (total.seconds, total.unmeasured) == (10, [generator.model])
