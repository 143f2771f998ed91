import os
import shutil

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ.setdefault("OMP_NUM_THREADS", "1")

from helpers import mock_server, skip
from hyperqa.flows import api

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_user(tmp_path_factory):
    """No test reaches the user's Prefect server, warehouse or face packs, or the packs' real host."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch, mock_server(lambda request: request.send_error(404)) as url:
        patch.delenv("PREFECT_API_URL", raising=False)
        patch.setenv("PREFECT_HOME", str(home / "prefect"))
        patch.setenv("HYPERQA_WAREHOUSE", str(home / "warehouse"))
        patch.setenv("INSIGHTFACE_HOME", str(home / "insightface"))
        patch.setenv("HYPERQA_FACE_PACK_URL", url)
        yield


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    warehouse = tmp_path_factory.mktemp("demo") / "warehouse"
    return warehouse, api.demo(warehouse=warehouse)


@pytest.fixture
def trained(demo, tmp_path):
    """A copy of the demo's warehouse, with its run."""
    return shutil.copytree(demo[0], tmp_path / "trained")


@pytest.fixture
def sample(demo, tmp_path):
    """A copy of the bundled sample, to edit."""
    return shutil.copytree(demo[1]["build"]["source"], tmp_path / "sample")


@pytest.fixture
def warehouse(tmp_path):
    return tmp_path / "warehouse"


@pytest.fixture(scope="module")
def browser():
    """A real browser that can resolve no host but our own."""
    program = shutil.which("chromium") or shutil.which("google-chrome") or skip("needs Chromium on PATH")
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[only_loopback])
