"""A real Ray cluster of two nodes, on loopback."""

import secrets
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.survival.runs import ended, quoted, wait_until, with_own_mounts

pytestmark = pytest.mark.survival


class Cluster:
    """Its nodes cannot see what is in `hidden`."""

    def __init__(self, runs, hidden):
        runs.environment |= {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        line = with_own_mounts(f"mount -t tmpfs none {quoted(hidden)}")
        line += [sys.executable, Path(__file__).with_name("nodes.py")]
        options = {"env": runs.environment, "cwd": runs.folder, "text": True}
        self.host = subprocess.Popen(line, stdout=subprocess.PIPE, **options)  # `runs` ends it
        address, *self.raylets = self.host.stdout.readline().split()
        self.option = ["--cluster", address]

    def family(self, number):
        node = psutil.Process(int(self.raylets[number]))
        return [node, *node.children(recursive=True)]

    def is_working(self, number):
        with suppress(psutil.Error):
            return any("Worker.run" in " ".join(p.cmdline()) for p in self.family(number))

    def remove(self, number):
        for process in self.family(number):
            with suppress(psutil.Error):
                process.kill()


@pytest.mark.parametrize("removed", [False, True])
def test_two_nodes_give_the_images_and_metrics_of_one(removed, runs, unbroken, plug_in):
    cluster = Cluster(runs, hidden=plug_in.parent)  # so only the driver has the plug-in
    driver = runs.start(*cluster.option)
    for node in (0, 1):
        wait_until(lambda node=node: cluster.is_working(node) or driver.poll() is not None)
    if removed:
        wait_until(lambda: len(runs.lines("finished")) > 3 and cluster.is_working(1))
        cluster.remove(1)
    said = ended(driver)
    assert "2 at a time on CPU of the cluster" in said and ("Trying again" in said) == removed
    assert runs.results() == unbroken.results()


def test_what_a_cluster_cannot_do_is_refused_before_any_work(runs):
    (own := runs.folder / "not shared").mkdir()
    cluster = Cluster(runs, hidden=own)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "Cannot join the Ray cluster" in runs.run("--cluster", nowhere, code=2)
    for more, message in [
        (["--set", "threads=2"], "needs 2 CPUs, 0 GPUs"),
        (["--set", "memory_gb=9999"], "9,999.0 GiB on one node"),
        (["--cache", own], "cannot see or write to the cache"),
    ]:
        assert message in runs.run(*cluster.option, *more, code=2)
    assert not runs.lines("finished")
