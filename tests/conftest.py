import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from benchmarks.datasets.aviary import draw_split
from benchmarks.datasets.catalogue import DATASETS
from benchmarks.engine.graph import Graph
from benchmarks.engine.machine import Machine
from benchmarks.engine.models import MINIATURES, SHIPPED, fetch, locate_model
from benchmarks.suites.config import load_config
from benchmarks.suites.registry import SUITES
from methods import registry
from methods.settings import ModelSettings
from methods.text.settings import KEYS
from methods.workspace import Workspace, working_in
from tests.helpers import tiny_models
from tests.helpers.endpoint import KEY, Endpoint
from tests.helpers.hub import Hub
from tests.helpers.manual import ROOT

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"  # or `datasets` reports each load to its makers
PHOTOS = Path(os.environ.get("SCA_BENCH_TEST_DATA") or ROOT.parent / "shared/data")


@pytest.fixture(autouse=True)
def float32():
    """Exact arithmetic unless a test asks otherwise, and the miniatures by name."""
    models = {name: SHIPPED / name for name in MINIATURES}
    with working_in(Workspace(precision="float32", models=models)):
        yield


@pytest.fixture
def own_registry(monkeypatch):
    """What the test registers, and the folders of its plug-ins, are forgotten after it."""
    monkeypatch.setattr(registry, "_entries", dict(registry._entries))
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture(scope="session")
def real_data():
    """The path of some real photos, by name. Skips the test if they are not there."""

    def real_data(name):
        if not (PHOTOS / name).exists():
            pytest.skip(f"needs {name} in the folder that SCA_BENCH_TEST_DATA names")
        return PHOTOS / name

    return real_data


@pytest.fixture(scope="session")
def configure():
    def configure(*assignments, profile="smoke", file=None, suite="longtail", dataset="aviary"):
        return load_config(profile, DATASETS[dataset], SUITES[suite], file, assignments)

    return configure


@pytest.fixture(scope="session")
def birds():
    """Two of each species."""
    return draw_split("train", 2)


@pytest.fixture
def graph(tmp_path):
    return Graph(tmp_path / "cache", Machine.detect("float32", slots=1))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return tiny_models.build_all(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def endpoint(monkeypatch):
    for name in KEYS.values():
        monkeypatch.setenv(name, KEY)
    with Endpoint() as server:
        yield server
        server.shutdown()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty hub on loopback, in place of the real one."""
    from huggingface_hub import constants

    with Hub() as server:
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def hub_model():
    """The folder of a real model, by name. Skips the test where the hub does not give it."""

    def hub_model(library, name):
        settings = ModelSettings(library=library, model=name)
        if (model := locate_model(settings)).problem:
            pytest.skip(f"needs {name}: {model.problem}")
        fetch(settings, model)
        return str(model.folder)

    return hub_model


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A user's folder of three classes."""
    root, birds = tmp_path_factory.mktemp("own") / "my photos", draw_split("train", 4)
    for label, name in ((0, "001.white_bird"), (3, "Zoë's blue"), (6, "red")):
        (root / name).mkdir(parents=True)
        for index in birds.members[label]:
            birds.pictures[index].open().save(root / name / f"{index}.PNG")
    return root
