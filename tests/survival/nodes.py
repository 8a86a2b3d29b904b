"""Runs two Ray nodes of one CPU each, and prints their address and raylets."""

import os
import signal
import tempfile
from pathlib import Path
from unittest.mock import patch

from ray.cluster_utils import Cluster

# As the command starts its own Ray: `ray start` makes no second node on loopback.
assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, HOME=home):
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    cluster, common = Cluster(), {"node_ip_address": "127.0.0.1", "include_dashboard": False}
    nodes = [cluster.add_node(temp_dir=home, **common), cluster.add_node(**common)]
    print(cluster.address, *(n.all_processes["raylet"][0].process.pid for n in nodes), flush=True)
    signal.pause()
