"""A real Ray cluster of two nodes, on loopback."""

import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from runs import ended, quoted, wait_until, with_own_mounts

pytestmark = pytest.mark.survival


def free_port():
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        return spare.getsockname()[1]


class Cluster:
    """Started as the command starts its own Ray, so that it contacts nothing else."""

    def __init__(self, runs):
        (home := runs.folder / "home").mkdir()
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        runs.environment |= {
            "HOME": str(home),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        self.runs, self.nodes, port = runs, [], free_port()
        self.address = f"127.0.0.1:{port}"
        self.option = ["--cluster", self.address]
        self.head = ["--head", f"--port={port}", "--include-dashboard=false"]

    def add(self, hidden=None, cpus=1):
        line = [Path(sys.executable).with_name("ray"), "start", "--block", f"--num-cpus={cpus}"]
        line += [f"--address={self.address}"] if self.nodes else self.head
        line += ["--node-ip-address=127.0.0.1", "--object-store-memory=100000000"]
        line += ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
        before = with_own_mounts(f"mount -t tmpfs none {quoted(hidden)}") if hidden else []
        log = self.runs.folder / f"node {len(self.nodes)}"
        with log.open("w") as file:
            options = {"env": self.runs.environment, "cwd": self.runs.folder}
            node = subprocess.Popen([*before, *line], stdout=file, stderr=file, **options)
        self.nodes.append(node)
        wait_until(lambda: "--block" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()

    def family(self, number):
        node = psutil.Process(self.nodes[number].pid)
        return [node, *node.children(recursive=True)]

    def is_working(self, number):
        with suppress(psutil.Error):
            return any("Worker.run" in " ".join(p.cmdline()) for p in self.family(number))

    def remove(self, number):
        for process in self.family(number):
            with suppress(psutil.Error):
                process.kill()


@pytest.fixture
def cluster(runs):
    return Cluster(runs)  # whose processes `runs` ends


@pytest.mark.parametrize("removed", [False, True])
def test_two_nodes_give_the_images_and_metrics_of_one(removed, cluster, runs, unbroken, plug_in):
    for _ in range(2):
        cluster.add(hidden=plug_in.parent)  # so only the driver has the plug-in
    driver = runs.start(*cluster.option)
    for node in (0, 1):
        wait_until(lambda node=node: cluster.is_working(node) or driver.poll() is not None)
    if removed:
        wait_until(lambda: len(runs.lines("finished")) > 3 and cluster.is_working(1))
        cluster.remove(1)
    said = ended(driver)
    assert "2 at a time on CPU of the cluster" in said and ("Trying again" in said) == removed
    assert runs.results() == unbroken.results()


def test_what_a_cluster_cannot_do_is_refused_before_any_work(cluster, runs):
    started = time.monotonic()
    assert "Cannot join the Ray cluster" in runs.run(*cluster.option, code=2)
    assert time.monotonic() - started < 30
    (own := runs.folder / "not shared").mkdir()
    cluster.add()
    cluster.add(hidden=own)
    for more, message in [
        (["--set", "threads=2"], "needs 2 CPUs, 0 GPUs"),
        (["--set", "memory_gb=9999"], "9,999.0 GiB on one node"),
        (["--cache", own], "cannot see or write to the cache"),
    ]:
        assert message in runs.run(*cluster.option, *more, code=2)
    assert not runs.lines("finished")
