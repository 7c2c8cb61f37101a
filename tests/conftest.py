import os
import shutil
import tempfile
from pathlib import Path

import pytest

# These are read on import. The tests are small, run in several processes at once, and use no model hub.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["TOKENIZERS_PARALLELISM"] = "false"
os.environ["DVC_NO_ANALYTICS"] = "1"
os.environ["HF_HUB_OFFLINE"] = "1"
HUB_CACHE = tempfile.TemporaryDirectory()
os.environ["HF_HUB_CACHE"] = HUB_CACHE.name
shutil.copytree(Path(__file__).parent / "saved/hub", HUB_CACHE.name, dirs_exist_ok=True)

from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_unconfigure():
    HUB_CACHE.cleanup()


@pytest.fixture(scope="session", autouse=True)
def isolated_environment():
    """Point the cache at a temporary directory, so that no test reads or writes the user's."""
    with tempfile.TemporaryDirectory() as cache_directory, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TAXOGRAPH_CACHE", cache_directory)
        patch.delenv("TAXOGRAPH_MIRROR", raising=False)
        yield


@pytest.fixture
def real_data(monkeypatch):
    """The directory that TAXOGRAPH_TEST_DATA names. Its mirror replaces the dataset downloads."""
    if not os.environ.get("TAXOGRAPH_TEST_DATA"):
        pytest.skip("TAXOGRAPH_TEST_DATA does not name a directory of real data")
    directory = Path(os.environ["TAXOGRAPH_TEST_DATA"]).resolve()
    monkeypatch.setenv("TAXOGRAPH_MIRROR", str(directory / "mirror"))
    return directory


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The directory of a small random BERT whose vocabulary covers the synthetic corpus."""
    from synthetic_data import save_tiny_encoder

    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))
