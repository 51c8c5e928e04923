"""Fixtures, and the markers that skip a test whose provider does not start here."""

import functools
import signal
import tempfile
from pathlib import Path

import burnish
import pytest
from mock_runtime import PROVIDERS, mock_runtime  # noqa: F401

# A run in a shell's background ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def _cache_for_wider_fixtures(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BURNISH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def cache(monkeypatch):
    """Each test starts with an empty one."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("BURNISH_CACHE", folder)
        yield Path(folder)


@functools.cache
def _problems():
    return {entry["target"]: entry["problem"] for entry in burnish.doctor()["providers"]}


def pytest_runtest_setup(item):
    for target in PROVIDERS:
        if item.get_closest_marker(target) and _problems()[target]:
            pytest.skip(_problems()[target])
