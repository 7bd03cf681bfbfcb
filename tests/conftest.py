import os
import shutil
from functools import cache

import pytest
import typer

# The test processes fill the cores already. Tests of parallel work name their `n_jobs`, which this does not limit.
for name in ("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")

# Typer builds every command anew for each call, which takes longer than most commands do here.
typer.main.get_command = cache(typer.main.get_command)

# Chromium must not look for its makers' servers from a test.
QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture
def few_blocks():
    from tests import streams  # not above: NumPy must load after its threads are limited

    with streams.few_blocks():
        yield


@pytest.fixture(scope="module")  # not longer: its event loop would be in the way of other tests
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        instance = playwright.chromium.launch(executable_path=path, args=QUIET_CHROMIUM)
        yield instance
        instance.close()
