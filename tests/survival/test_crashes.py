"""However a run is cut short, the same command then gives what an unbroken run gives."""

import os
import random
import re
import shutil
import signal
import time
from collections import Counter

import pytest

from tests.survival.runs import STEPS, ended, quoted, wait_until, with_own_mounts

pytestmark = pytest.mark.survival


def test_the_driver_is_killed_at_ten_random_moments(runs, unbroken):
    rng, stages = random.Random(0), len(unbroken.lines("finished"))
    # Spread over the whole run: in its start, after so many stages, and while MLflow is written.
    marks = [0, *sorted(rng.sample(range(1, stages), 7))]
    moments = [lambda mark=mark: len(runs.lines("finished")) >= mark for mark in marks]
    moments += [lambda name=n: any(runs.out.glob(name)) for n in (".mlflow.db.*/*", "mlflow.db")]
    for number, moment in enumerate(moments):
        driver = runs.start()
        wait_until(moment)
        time.sleep(
            rng.uniform(0, 0.2) if number >= len(marks) else rng.uniform(0, 4 - 3 * bool(number))
        )
        driver.kill()
        driver.communicate()
    runs.run()
    wait_until(lambda: not runs.processes())  # Ray's two agents take a minute to give up
    assert runs.results() == unbroken.results()
    assert runs.statuses() == unbroken.statuses()
    assert sorted(runs.lines("finished")) == sorted(unbroken.lines("finished"))  # each just once
    assert STEPS <= len(runs.lines("steps")) < 2 * STEPS


def test_a_worker_is_killed_in_each_kind_of_stage(runs, unbroken):
    said = runs.run(WATCH_KILLS="once")
    kinds = {line.split()[0] for line in unbroken.lines("finished")}
    assert {f"stage {kind}" for kind in kinds} == {p.name for p in runs.folder.glob("stage *")}
    trainings = {path.name.split()[1] for path in runs.folder.glob("checkpoint *")}
    assert trainings >= {"adapter", "classifier"}
    assert said.count("Trying again") >= len(kinds) + len(trainings)
    assert runs.results() == unbroken.results() and runs.statuses() == unbroken.statuses()
    assert len(runs.lines("steps")) < 2 * STEPS  # a finished training is never done again


def test_a_worker_that_keeps_dying_fails_its_trial_which_later_succeeds(runs):
    alone = ["--methods", "vanilla", "--rebalance", ""]
    said = runs.run(*alone, code=1, WATCH_KILLS="always")
    assert said.count("Trying again") == 3 and "its worker died 4 times" in said
    assert runs.statuses()[1] == ("vanilla_mini-cnn_seed0", "FAILED")
    runs.run(*alone)
    assert [status for _, status in runs.statuses()] == ["FINISHED"] * 2


@pytest.mark.parametrize(
    ("number", "stages"), [(signal.SIGINT, 0), (signal.SIGINT, 4), (signal.SIGTERM, 1)]
)
def test_ctrl_c_stops_everything_within_ten_seconds(number, stages, runs):
    driver = runs.start()
    wait_until(lambda: len(runs.processes()) > 1 and len(runs.lines("finished")) >= stages)
    os.killpg(driver.pid, number) if number == signal.SIGINT else driver.terminate()
    started = time.monotonic()
    assert "Run the same command again" in ended(driver, 128 + number)
    wait_until(lambda: not runs.processes(), 10)
    assert time.monotonic() - started < 10


def test_two_commands_share_a_cache_and_do_each_stage_once(runs, unbroken):
    for driver in [runs.start(), runs.start()]:
        ended(driver)
    assert runs.results() == unbroken.results() and runs.statuses() == unbroken.statuses()
    assert sorted(runs.lines("finished")) == sorted(unbroken.lines("finished"))


def test_damaged_files_are_made_again_and_nothing_else_is(runs, unbroken):
    shutil.copytree(unbroken.out, runs.out)
    for pattern in ("cache/render/*/*.png", "cache/train/*/head.*", "records/*"):
        os.truncate(min(runs.out.glob(pattern)), 20)
    assert runs.run().count("its files have changed") == 2
    assert runs.results() == unbroken.results()
    assert sorted(line.split()[0] for line in runs.lines("finished")) == [
        "render",
        "select",
        "train",
    ]


def test_adding_a_seed_a_method_and_a_backbone_runs_only_the_new_work(runs, unbroken):
    shutil.copytree(unbroken.out, runs.out)
    more = ["--methods", f"{runs.methods},mixup", "--backbone", "mini-cnn,mini-clip"]
    runs.run(*more, "--seeds", "0,1", "--rebalance", "")
    assert set(runs.lines("finished")).isdisjoint(unbroken.lines("finished"))
    kinds = Counter(line.split()[0] for line in runs.lines("finished"))
    assert (kinds["fit"], kinds["train"]) == (1, 2 * 2 * 4 - 3)


@pytest.mark.parametrize("megabytes", [1, 12])
def test_a_full_disk_stops_the_run_and_loses_nothing(megabytes, runs, unbroken):
    runs.out.mkdir()
    out, kept = quoted(runs.out), quoted(runs.folder / "kept")
    script = f'mount -t tmpfs -o size={megabytes}m none {out}; "$@" || code=$?; cp -a {out} {kept}'
    said = runs.run(code=1, before=with_own_mounts(f"{script}; exit $code"))
    assert re.search(r"Error: The disk that holds .* is full. Nothing finished is lost", said)
    (runs.folder / "kept").replace(runs.out)
    runs.run()
    assert runs.results() == unbroken.results()
    assert sorted(runs.lines("finished")) == sorted(unbroken.lines("finished"))


@pytest.mark.parametrize("part", ["", "records", "cache"])
def test_a_read_only_output_is_refused_before_any_work(part, runs, unbroken):
    shutil.copytree(unbroken.out, runs.out)
    place = quoted(runs.out / part)
    locked = with_own_mounts(f"mount --bind -o ro {place} {place}")
    assert "Error: Cannot write to" in runs.run("--seeds", "1", code=2, before=locked)
    assert runs.results() == unbroken.results() and not runs.lines("finished")


@pytest.mark.parametrize("command", [["run"], ["tune", "--tries=2"]], ids=["run", "tune"])
def test_a_default_run_stays_on_loopback(command, runs):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
    trace = ["strace", "-f", "--seccomp-bpf", "-s", "0", "-e", calls, "-o", runs.folder / "trace"]
    runs.command, *options = command
    runs.run("--methods", "sca,difffusion", *options, before=trace)
    text = (runs.folder / "trace").read_text()
    addresses = Counter(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', text))
    assert addresses.total() > 20 and "htons(53)" not in text
    assert set(addresses) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
