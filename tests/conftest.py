import os
import shutil
import tempfile

import pytest


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, from PATH. Playwright holds an event loop open, so it ends with each module."""
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture(scope="session")
def postgres():
    from postgres import INITDB, Postgres

    if INITDB is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed.")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        server = Postgres(folder)
        server.start()
        yield server
        server.stop()
