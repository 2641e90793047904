import random

import numpy as np
import pytest
import tokenizers
from tokenizers import AddedToken, normalizers, processors

import bpestage
from bpestage.core.arrays import Ragged, as_bytes
from bpestage.text.normalize.edits import Edits
from bpestage.tokenizer import offsets
from tests import literal

CHARACTERS = "aé中😀 "


def random_text(rng, length):
    return "".join(rng.choices(CHARACTERS, k=length)).encode()


def random_spans(rng, size):
    """Spans in any order, so that the kernels must also walk backwards."""
    return [sorted(rng.sample(range(size + 1), 2)) for _ in range(30)]


@pytest.mark.parametrize("seed", range(20))
def test_spans_are_traced_through_edits(seed):
    rng, earlier, edits = random.Random(seed), b"", []
    for _ in range(8):
        old = random_text(rng, rng.randint(0, 3))
        edits.append((len(earlier), len(earlier + old), random_text(rng, rng.randint(0, 3))))
        earlier += old + random_text(rng, rng.randint(not old, 2))
    origins, (starts, stops, texts) = literal.origins(earlier, edits), zip(*edits, strict=True)
    spans = random_spans(rng, len(origins))
    found = np.array(spans)
    changes = Edits(np.int32(starts), np.int32(stops), Ragged.of_bytes(texts))
    changes.trace_back(found, as_bytes(earlier))
    assert found.tolist() == [[origins[start][0], origins[end - 1][1]] for start, end in spans]


@pytest.mark.parametrize("seed", range(5))
def test_bytes_become_characters(seed):
    rng = random.Random(seed)
    data = random_text(rng, 30)
    spans = random_spans(rng, len(data))
    found = np.array(spans)
    assert offsets.to_characters(found, as_bytes(data)) == 30
    assert found.tolist() == [list(literal.character_span(data, *span)) for span in spans]


@pytest.mark.usefixtures("tiny_batches")
@pytest.mark.parametrize("seed", range(8))
def test_offsets_of_a_text_in_many_batches_are_those_of_tokenizers(model_folder, tmp_path, seed):
    rng = random.Random(seed)
    stock = tokenizers.Tokenizer.from_file(str(model_folder / "tokenizer.json"))
    stock.normalizer = normalizers.NFKC() if seed & 1 else None
    stock.post_processor = processors.ByteLevel(bool(seed & 2), trim_offsets=bool(seed & 4))
    stock.add_special_tokens([AddedToken("<m>", lstrip=True, rstrip=rng.random() < 0.5)])
    stock.save(str(tmp_path / "t.json"))
    model = bpestage.load(tmp_path / "t.json")
    words = [*CHARACTERS, " the", "  ", "\n", "<m>", "ﬁ", "½"]
    for length in (0, 1, 20, 900):
        text = "".join(rng.choices(words, k=length))
        ids, spans = model.encode_with_offsets(text, allow_special=True)
        expected = stock.encode(text)
        assert (ids.tolist(), list(map(tuple, spans.tolist()))) == (expected.ids, expected.offsets)
