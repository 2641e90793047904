import shutil

import pytest

import bpestage
from tests.corpora import real_texts


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright  # Only `make test-browser` installs it.

    program = shutil.which("chromium")
    assert program, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(params=[1280, 375], ids=["wide", "narrow"])
def page(browser, request):
    """A page that must log no error, but for a stopped server.

    `page.requested` lists the URLs that it has asked for.
    """
    viewport = {"width": request.param, "height": 800}
    clipboard = ["clipboard-read", "clipboard-write"]
    page, errors = browser.new_page(viewport=viewport, permissions=clipboard), []
    page.requested = []
    page.on("request", lambda each: page.requested.append(each.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= request.param
    assert not [each for each in errors if "ERR_CONNECTION" not in str(each)]
    page.close()


@pytest.fixture(scope="session")
def tokenizers(model_folder, tmp_path_factory):
    small = tmp_path_factory.mktemp("models") / "<i>small"
    bpestage.train(texts=real_texts(), vocab_size=400, split="code").save(small)
    return {"large": model_folder, "<i>small": small}
