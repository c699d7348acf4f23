import os

import platformdirs
import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

pytest_plugins = ["support.sshd", "support.rig", "support.programs", "support.findings"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever of our modules are imported, and it has no setting against that.
# A test's examples would then depend on the tests that its process ran before it.
providers.is_local_module_file = lambda _: False

# Builds and downloads are keyed by their content, so all tests can share them.
os.environ.setdefault("TWINRUN_CACHE", str(platformdirs.user_cache_path("twinrun-tests")))


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TWINRUN_HOME", str(tmp_path_factory.mktemp("home")))


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which --no-skips forbids: {report.longrepr}"
    return report
