"""Headless Chromium, with no network."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from support.programs import missing

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser(request):
    with sync_playwright() as playwright:
        names = ("chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path)
        path = next(filter(None, map(shutil.which, names)), None) or missing(request.config, "chromium")
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@pytest.fixture
def visit(browser):
    """Opens a repository's report from disk. The test fails on any console error or outside request."""
    faults, contexts = [], []

    def open_report(repo, now, width=1200, scheme="light"):
        context = browser.new_context(viewport={"width": width, "height": 900}, color_scheme=scheme, offline=True)
        contexts.append(context)
        page = context.new_page()
        page.loaded = []
        page.clock.set_fixed_time(now)
        page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "request",
            lambda sent: (page.loaded if sent.url.startswith(("file:", "data:", "blob:")) else faults).append(sent.url),
        )
        page.goto(Path(repo.path / "_site" / "index.html").as_uri())
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert not faults
