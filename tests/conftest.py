import shutil
import time
from pathlib import Path

import pytest
import servers
from click.testing import CliRunner
from hypothesis import settings
from standin import squares_for

from surveil.cli import main
from surveil.detectors.spec import DetectorSpec
from surveil.pipeline.workers.pool import Pool

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the sample data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def ffmpeg():
    return shutil.which("ffmpeg") or pytest.skip("needs the ffmpeg program")


@pytest.fixture(scope="session")
def pool():
    """Two workers for all tests, since each takes a while to start."""
    with Pool(2) as pool:
        yield pool


@pytest.fixture
def squares(monkeypatch):
    """Commands that run in this process find bright squares instead of faces."""
    monkeypatch.setattr(DetectorSpec, "of", squares_for)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder. An error that would be a traceback is raised."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture
def wait_for():
    return servers.wait_for


@pytest.fixture
def zone():
    """Sets the local time zone until the test's end."""
    if not hasattr(time, "tzset"):
        pytest.skip("the time zone cannot be set here")
    with pytest.MonkeyPatch.context() as patch:
        yield lambda name: (patch.setenv("TZ", name), time.tzset())
    time.tzset()


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def hub_timeout(monkeypatch):
    """An `HF_HUB_ETAG_TIMEOUT` of years, from the environment, overflows `poll` on a slow connection."""
    constants = pytest.importorskip("huggingface_hub.constants", reason="training needs the train extra")
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 300)
