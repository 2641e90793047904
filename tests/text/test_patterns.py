"""Compiled patterns find the pre-tokens that the `regex` package and tokenizers find."""

import contextlib
import random
import warnings

import pytest
import regex
import tokenizers

from bpestage.core.errors import InputError, InputWarning
from bpestage.text.patterns.dialects import for_others, from_tokenizers
from bpestage.text.patterns.tree import Unsupported
from bpestage.text.pipeline import Pipeline
from bpestage.text.splits import PATTERNS, Split
from bpestage.text.splitting.splitter import Splitter
from tests import literal
from tests.corpora import awkward
from tests.splitting import count_checked_cuts, pretokens

_NAMED = r"\n \s \S \d \w \W \p{L} \P{L} \p{Lu} \p{N} \p{M} \p{Han} \p{Cyrillic}"
_CLASSES = r"[ab] [^a\s] [a-z] [\r\n] [^\s\p{L}\p{N}] (?i:a) (?i:'t|b)"
SETS = [*"abA1 é中'.", *_NAMED.split(), *_CLASSES.split()]
REPEATS = ["", "", "", "+", "+", "*", "?", "+?", "*?", "??", "++", "*+", "{2}", "{1,3}", "{1,2}+"]
ANCHORS = ["^", "$", r"\b", r"\B", r"\A", r"\z", r"(?<=a)", r"(?<!\s)"]
LETTERS = [*"aaabbAB11  \n\n\r't.é中ж\u0301_"]


def random_pattern(rng, depth=0):
    def item():
        kind = rng.random()
        if kind < 0.07:
            return rng.choice(ANCHORS)
        if kind < 0.17 and depth < 2:
            return f"({rng.choice(['?=', '?!'])}{random_pattern(rng, depth + 1)})"
        if kind < 0.3 and depth < 2:
            group = f"({rng.choice(['?:', '?:', '?>'])}{random_pattern(rng, depth + 1)})"
            return group + rng.choice(REPEATS)
        return rng.choice(SETS) + rng.choice(REPEATS)

    rows = range(rng.randint(1, 4 - depth))
    return "|".join("".join(item() for _ in range(rng.randint(1, 3 - depth))) for _ in rows)


def random_texts(rng, count):
    """No long runs, on which the engines that we compare with can take exponential time."""
    return ["".join(rng.choices(LETTERS, k=rng.choice([1, 4, 8, 14]))) for _ in range(count)]


def compiled(*patterns):
    """A splitter that runs on tables, or None."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        splitter = Splitter(Pipeline(split=Split.of_setting([{"regex": p} for p in patterns])))
    return None if caught else splitter


def translated(translate, pattern):
    with contextlib.suppress(Unsupported):
        return translate(pattern)


def stock_pretokens(pattern, texts):
    split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")
    return [[pretoken.encode() for pretoken, _ in split.pre_tokenize_str(text)] for text in texts]


@pytest.mark.parametrize("seed", range(3))
def test_random_patterns_equal_the_regex_package_however_the_text_is_cut(seed):
    rng, checked, n_cuts = random.Random(seed), 0, 0
    for _ in range(100):
        if splitter := compiled(pattern := random_pattern(rng)):
            documents = [text.encode() for text in random_texts(rng, 30)]
            documents += [awkward(rng, 12)[:14] for _ in range(10)]
            expected = [literal.split(document, pattern) for document in documents]
            assert pretokens(splitter, documents) == expected, pattern
            n_cuts += count_checked_cuts(splitter, documents)
            checked += 1
    assert n_cuts > 1000
    assert checked > 50  # The others repeat something that may be empty.


@pytest.mark.filterwarnings("ignore::bpestage.core.errors.InputWarning")
@pytest.mark.parametrize("seed", range(2))
def test_random_patterns_keep_their_meaning_to_and_from_tokenizers(seed):
    rng, checked = random.Random(seed), 0
    for _ in range(60):
        pattern, texts = random_pattern(rng), random_texts(rng, 30)
        documents = [text.encode() for text in texts]
        if (ours := translated(from_tokenizers, pattern)) and (imported := compiled(ours)):
            expected = stock_pretokens(pattern, texts)
            assert pretokens(imported, documents) == expected, pattern
            assert stock_pretokens(for_others(ours), texts) == expected, pattern
            checked += 1
    assert checked > 30


UNCOMPILED = [r"(\pL)\1+|\s+$|\w", r"(?<=ab|1)\pL+|\s$|^.", r"(a|\d)(?=\1)|(?<!aa)b+"]


@pytest.mark.parametrize("seed", range(3))
def test_an_exported_pattern_gives_our_pretokens_in_tokenizers(seed):
    rng, checked = random.Random(seed), 0
    chosen = [r"(?:^| )?\p{L}+", r"\d*|\p{L}+", r"a*?", r"(?>a?|b)1?|\s", *UNCOMPILED]
    for pattern in [*chosen, *(random_pattern(rng) for _ in range(150))]:
        if (theirs := translated(for_others, pattern)) or pattern in chosen:
            texts = random_texts(rng, 30)
            expected = [literal.split(text.encode(), pattern) for text in texts]
            assert stock_pretokens(theirs, texts) == expected, pattern
            checked += 1
    assert checked > 100


def test_a_chain_cuts_the_pretokens_that_the_step_before_left():
    rng = random.Random(0)
    chains = [[r"\p{N}", PATTERNS["gpt2"]], [r"\p{N}{1,3}", r"\p{Han}+", PATTERNS["cl100k"]]]
    chains += [[random_pattern(rng, 1), random_pattern(rng, 1)] for _ in range(40)]
    usable = [(chain, splitter) for chain in chains if (splitter := compiled(*chain))]
    assert [chain for chain, _ in usable[:2]] == chains[:2]
    assert len(usable) > 20  # The others repeat something that may be empty.
    for chain, splitter in usable:
        documents = [awkward(rng, 20) for _ in range(40)]
        documents = documents if chain in chains[:2] else [each[:14] for each in documents]
        expected = [[document] for document in documents]
        for step in chain:
            expected = [[p for old in row for p in literal.split(old, step)] for row in expected]
        assert pretokens(splitter, documents) == expected, chain
        assert count_checked_cuts(splitter, documents) or chain not in chains[:2]


def test_backtracking_patterns_take_linear_time():
    text = b"a" * 1_000_000  # A backtracking engine would never end.
    assert pretokens(compiled("(?:a+)+b|a+c|a{2}"), [text]) == [[b"aa"] * 500_000]


@pytest.mark.parametrize(
    ("pattern", "construct"),
    [(r"(a)\1|.", "a backreference"), ("(?<=ab)c", "lookbehind"), ("[ab]{20}a", "limit of")],
)
def test_what_cannot_be_compiled_still_works_with_one_warning(pattern, construct):
    with pytest.warns(InputWarning, match=construct) as caught:
        splitter = Splitter(Pipeline(split=Split.of_setting({"regex": pattern})))
    text = b"aabcc" * 9
    assert (len(caught), pretokens(splitter, [text])) == (1, [literal.split(text, pattern)])


def test_a_bad_pattern_is_refused_with_its_position():
    with pytest.raises(InputError, match=r"not a valid regex: .* at position 3"):
        Split.of_setting({"regex": "ab|*"})


def test_o200k_keeps_combining_marks_in_their_word():
    words = regex.findall(r" ?\S+", "हिन्दी தமிழ்")
    splitter = Splitter(Pipeline(split=Split("o200k")))
    assert pretokens(splitter, ["".join(words).encode()]) == [[word.encode() for word in words]]
