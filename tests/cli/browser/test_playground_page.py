"""The playground, in a real browser."""

import http.client
import re
import signal
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import psutil
import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import bpestage
from tests.corpora import real_texts
from tests.support import BPESTAGE

pytestmark = pytest.mark.server

MARKUP = "<img src=x onerror=alert(1)>"


@contextmanager
def serving(*arguments):
    server = psutil.Popen(
        [*BPESTAGE, "playground", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        server.url = re.search(r"http://\S+", server.stdout.readline())[0]
        yield server
    finally:
        server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.communicate()[1]


@pytest.fixture(scope="module")
def four(tokenizers, tmp_path_factory):
    """Two BPEs, and a Unigram and a WordPiece that know only a few letters."""
    folder, scores = (
        tmp_path_factory.mktemp("families"),
        {"a": -2.0, "b": -2.0, "ab": -1.5, "▁": -1.0},
    )
    unigram = Tokenizer(models.Unigram([("<unk>", 0.0), *scores.items()], 0))
    unigram.pre_tokenizer, unigram.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    wordpiece = Tokenizer(models.WordPiece({"[UNK]": 0, "a": 1, "ab": 2, "##a": 3, "##b": 4}))
    wordpiece.pre_tokenizer, wordpiece.decoder = pre_tokenizers.Whitespace(), decoders.WordPiece()
    others = {"unigram": unigram, "wordpiece": wordpiece}
    for name, each in others.items():
        each.save(str(folder / f"{name}.json"))
    return tokenizers | {name: folder / f"{name}.json" for name in others}


@pytest.fixture(scope="module")
def playground(four):
    with serving(f"large={four['large']}", *list(four.values())[1:]) as server:
        yield server


@pytest.fixture
def page(page, playground):
    page.goto(playground.url)
    page.wait_for_selector("section")
    return page


def column(page, number):
    return page.locator("section").nth(number)


def wait_for_ids(page, number, ids):
    column(page, number).locator(f".count b:text-is('{len(ids):,}')").wait_for()
    tokens = column(page, number).locator(".tokens .token")
    assert tokens.evaluate_all("all => all.map(each => +each.dataset.id)") == ids.tolist()
    return tokens


def is_on_screen(page, locator):
    return 0 <= locator.bounding_box()["y"] < page.viewport_size["height"] - 20


@pytest.mark.parametrize("text", [f"return {MARKUP} &amp; <|eos|>", "Этот 吾輩は猫である。 مرحبا"])
def test_typing_shows_each_tokenizers_own_tokens_as_text(page, playground, four, text):
    page.fill("#text", text)
    for number, folder in enumerate(list(four.values())[:2]):
        wait_for_ids(page, number, bpestage.load(folder).encode(text))
        assert column(page, number).locator(".tokens").text_content() == text
    assert page.locator(".name").all_text_contents() == list(four)
    assert not page.locator("img, i").count()
    assert "regex" not in page.text_content("main")

    page.check("#special")
    wait_for_ids(page, 0, bpestage.load(four["large"]).encode(text, allow_special=True))
    assert all(url.startswith(playground.url) for url in page.requested)


def test_arabic_runs_from_right_to_left_and_its_cuts_can_be_chosen(page, model):
    page.fill("#text", "مرحبا")
    wait_for_ids(page, 0, ids := model.encode("مرحبا"))
    letters = column(page, 0).locator(".cut")
    places = [each.bounding_box()["x"] for each in letters.all()]
    assert len(places) == 5
    assert places == sorted(places, reverse=True)
    letters.first.click(position={"x": 1, "y": 5})
    page.wait_for_selector(f"#dock p:has-text('is ID {ids[1]} ')")


def test_a_space_and_a_mark_can_be_seen(page, model):
    page.fill("#text", "a \u2764\ufe0f e\u0301")
    wait_for_ids(page, 0, model.encode("a \u2764\ufe0f e\u0301"))
    assert column(page, 0).locator(".cut").all_text_contents() == ["\u2764\ufe0f", "e\u0301"]
    sign = "each => getComputedStyle(each, '::after').content"
    assert column(page, 0).locator(".cut").first.evaluate(sign) == '"U+FE0F"'
    for each in column(page, 0).locator(".space, .cut").all():
        assert "gradient" in each.evaluate("each => getComputedStyle(each).backgroundImage")


def test_a_result_that_loses_text_never_wins(page):
    page.fill("#text", "吾輩は猫である。")
    page.wait_for_selector(".fewest")
    for number in (2, 3):
        assert "24 bytes: 吾輩は猫である。" in column(page, number).locator(".loss").text_content()
        assert not column(page, number).locator(".fewest").count()
    assert not column(page, 0).locator(".loss").text_content()


@pytest.mark.parametrize(
    ("number", "cells"),
    [(2, ["best path", "-1.500", "-4.500"]), (3, ["longest match", "aba", "##a"])],
)
def test_a_click_shows_what_explain_shows(page, number, cells):
    page.fill("#text", "aba")
    column(page, number).locator(".tokens .token").last.click()
    table = page.wait_for_selector("#dock table")
    assert {each.text_content() for each in table.query_selector_all("th, td")} >= set(cells)
    assert is_on_screen(page, page.locator("#dock table"))
    assert page.locator("#dock .own .token").text_content().endswith("a")
    assert column(page, number).locator(".tokens").text_content() == " aba"


def test_a_token_that_the_search_finds_shows_its_merges(page, model):
    page.fill("#text", real_texts()[0][:3000])
    page.fill("#search", "Ġreturn")
    match = page.locator(".matches .token").first
    match.wait_for()
    assert is_on_screen(page, match)
    match.click()
    last = page.wait_for_selector("#dock tr:last-child")
    assert "".join(each.text_content() for each in last.query_selector_all(".token")) == " return"
    assert f"is ID {model.encode(' return').item()} " in page.text_content("#dock p")


def test_the_keyboard_reaches_the_last_tokenizer_in_a_few_presses(page, four):
    page.fill("#text", "ab a " * 200)
    page.wait_for_selector(".count b")
    page.focus("#search")
    for _ in range(8):
        page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    page.wait_for_selector("#dock:has(h2:text-is('wordpiece')) p:has-text('is ID 1 ')")
    page.keyboard.press("Escape")
    assert page.is_hidden("#dock")


def test_four_tokenizers_fit_a_wide_screen(page):
    tops = {each.bounding_box()["y"] for each in page.locator("section").all()}
    assert len(tops) == (1 if page.viewport_size["width"] >= 1280 else 4)


def test_all_ids_can_be_copied_and_none_is_broken(page, model):
    page.check("#ids")
    page.fill("#text", text := real_texts()[0][:20_000])
    shown = column(page, 0).locator(".ids .token")
    shown.first.wait_for()
    assert shown.count() < 1010 < model.count(text)
    assert shown.evaluate_all("all => all.every(each => each.getClientRects().length == 1)")
    column(page, 0).locator(".copy").click()
    page.wait_for_selector(".copy:text-is('Copied')")
    assert page.evaluate("navigator.clipboard.readText()") == str(model.encode(text).tolist())
    page.click("#more")
    shown.nth(1500).wait_for()

    page.fill("#text", "")
    assert not page.locator("main .token, .count b").count()


def test_pasted_line_ends_count_as_in_python(page, model):
    text = "int a;\r\nint b;\r\n\r\u240d\n"
    paste = """text => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", text);
        const event = new ClipboardEvent("paste", { clipboardData });
        document.querySelector("#text").dispatchEvent(event);
    }"""
    page.evaluate(paste, text)
    wait_for_ids(page, 0, model.encode(text))
    page.type("#text", "}")
    wait_for_ids(page, 0, model.encode(text + "}"))


def test_too_long_a_text_gives_no_count_and_an_error_that_stays(page):
    page.fill("#text", "int")
    page.wait_for_selector(".tokens .token")
    page.fill("#text", "long words " * 100_000)
    page.wait_for_selector(".tokens .token", state="detached")
    page.fill("#search", "int")
    page.wait_for_selector(".matches")
    assert "1 MiB" in page.inner_text("#fault")
    assert not any(page.locator(".count").all_text_contents())


def test_a_restart_brings_the_new_names(page, four):
    with serving(f"old={four['large']}") as server:
        page.goto(server.url)
        page.fill("#text", "int")
        page.wait_for_selector(".count b")
    page.fill("#text", "ab")
    assert "has stopped" in page.wait_for_selector("#fault").text_content()
    page.wait_for_selector(".count b", state="detached")
    with serving(f"new={four['wordpiece']}", "--port", urlsplit(server.url).port):
        page.fill("#text", "ab a")
        wait_for_ids(page, 0, bpestage.load(four["wordpiece"]).encode("ab a"))
        assert page.locator(".name").all_text_contents() == ["new"]
        assert page.is_hidden("#fault")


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
