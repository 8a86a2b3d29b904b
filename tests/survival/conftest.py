import pytest

from tests.survival.runs import PLUG_IN, Runs


@pytest.fixture(scope="session")
def plug_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plug-in")
    (folder / "beside.py").write_text("LOG = 'steps'")
    (folder / "mine.py").write_text(PLUG_IN)
    return folder / "mine.py"


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory, plug_in):
    (runs := Runs(tmp_path_factory.mktemp("unbroken"), plug_in)).run()
    return runs


@pytest.fixture
def runs(tmp_path, plug_in):
    yield (runs := Runs(tmp_path, plug_in))
    for process in runs.processes():
        process.kill()
