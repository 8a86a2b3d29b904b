from pathlib import Path

import pytest
from hypothesis import settings

from benchmarks.config.load import load_config
from benchmarks.datasets.aviary import draw_split
from benchmarks.datasets.catalogue import DATASETS
from benchmarks.graph.machine import Machine
from benchmarks.graph.models import MINIATURES, SHIPPED
from benchmarks.graph.stages import Graph
from methods.workspace import Workspace, working_in

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(autouse=True)
def float32():
    """Exact arithmetic unless a test asks otherwise, and the miniatures by name."""
    models = {name: SHIPPED / name for name in MINIATURES}
    with working_in(Workspace(precision="float32", models=models)):
        yield


@pytest.fixture(scope="session")
def shared_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real photos in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def configure():
    def configure(*assignments, profile="smoke", file=None):
        return load_config(profile, DATASETS["aviary"].longtail, file, assignments)

    return configure


@pytest.fixture(scope="session")
def birds():
    """Two of each species."""
    return draw_split("train", 2)


@pytest.fixture
def graph(tmp_path):
    return Graph(tmp_path / "cache", Machine.detect("float32", slots=1))
