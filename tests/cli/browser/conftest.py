import shutil

import pytest


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright  # Only `make test-browser` installs it.

    program = shutil.which("chromium")
    assert program, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(params=[1400, 375], ids=["wide", "narrow"])
def page(browser, request):
    """A page that must log no error. `page.requested` lists the URLs that it has asked for."""
    page, errors = browser.new_page(viewport={"width": request.param, "height": 900}), []
    page.requested = []
    page.on("request", lambda each: page.requested.append(each.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= request.param
    assert not errors
    page.close()
