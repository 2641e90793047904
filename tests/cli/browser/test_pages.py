"""The playground and a comparison's page, in a real browser."""

import http.client
import re
import signal
import subprocess
from urllib.parse import urlsplit

import psutil
import pytest

import bpestage
from tests.corpora import real_texts
from tests.support import BPESTAGE

pytestmark = pytest.mark.server

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def tokenizers(model_folder, tmp_path_factory):
    small = tmp_path_factory.mktemp("models") / "<i>small"
    bpestage.train(texts=real_texts(), vocab_size=400, split="code").save(small)
    return {"large": model_folder, "<i>small": small}


@pytest.fixture(scope="module")
def playground(tokenizers):
    server = psutil.Popen(
        [*BPESTAGE, "playground", f"large={tokenizers['large']}", tokenizers["<i>small"]],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    server.url = re.search(r"http://\S+", server.stdout.readline())[0]
    yield server
    server.send_signal(signal.SIGINT)
    assert "Traceback" not in server.communicate()[1]


def wait_for_ids(page, column, ids):
    page.wait_for_selector(f"section:nth-of-type({column}) .count b:text-is('{len(ids)}')")
    tokens = page.locator(f"section:nth-of-type({column}) .tokens .token")
    assert tokens.evaluate_all("all => all.map(each => +each.dataset.id)") == ids.tolist()
    return tokens


def test_typing_shows_each_tokenizers_own_tokens(page, playground, tokenizers):
    page.goto(playground.url)
    page.wait_for_selector("section")
    text = f"return {MARKUP} &amp; <|eos|>"
    page.type("#text", text)
    for column, folder in enumerate(tokenizers.values(), 1):
        tokens = wait_for_ids(page, column, bpestage.load(folder).encode(text))
        assert "".join(tokens.all_text_contents()) == text
    assert page.locator(".name").all_text_contents() == list(tokenizers)
    assert not page.locator("img, i").count()

    page.check("#special")
    wait_for_ids(page, 1, bpestage.load(tokenizers["large"]).encode(text, allow_special=True))
    assert all(url.startswith(playground.url) for url in page.requested)


def test_a_token_that_the_search_finds_shows_its_merges(page, playground, model):
    page.goto(playground.url)
    page.fill("#search", " return")
    page.locator("section:first-of-type .matches .token").first.click()
    last = page.wait_for_selector("section:first-of-type .merges tr:last-child")
    left, right, made = (each.text_content() for each in last.query_selector_all(".token"))
    assert left + right == made == " return"
    assert f"is ID {model.encode(' return').item()} " in page.text_content(".merges p")


def test_too_long_a_text_leaves_no_stale_tokens(page, playground):
    page.goto(playground.url)
    page.fill("#text", "int")
    page.wait_for_selector(".tokens .token")
    page.fill("#text", "long words " * 100_000)
    assert "1 MiB" in page.wait_for_selector("#fault").text_content()
    page.wait_for_selector(".tokens .token", state="detached")


@pytest.mark.parametrize(
    ("headers", "status"),
    [({}, 200), ({"Host": "other.example"}, 403), ({"Origin": "http://other.example"}, 403)],
)
def test_only_our_own_page_is_answered(playground, headers, status):
    listening = [each for each in playground.net_connections() if each.status == "LISTEN"]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
    for method, path in (("GET", "/tokenizers"), ("POST", "/encode")):
        connection = http.client.HTTPConnection(urlsplit(playground.url).netloc)
        connection.request(method, path, headers=headers)
        assert connection.getresponse().status == status
        connection.close()


def test_the_page_of_a_comparison(page, tokenizers, tmp_path):
    (tmp_path / "dev.txt").write_text(f"{MARKUP} {real_texts()[0][:5000]}")
    bpestage.compare(tokenizers, on=tmp_path / "dev.txt", output=tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    assert page.text_content(".verdict").startswith("large leads, with")
    assert page.locator(".ranked td:first-child").all_text_contents() == ["1. large", "2. <i>small"]
    assert page.locator("#leaderboard svg").count() == 2
    for plot in page.locator("#leaderboard svg").all():
        first, second = (each.bounding_box() for each in plot.locator("circle").all()[::-1])
        assert first["x"] > second["x"]  # The leader is larger,
        assert first["y"] < second["y"]  # and holds more bytes in a token.
    assert not page.locator("img").count()
    assert len(page.requested) == 1
