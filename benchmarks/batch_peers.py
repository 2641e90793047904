"""batch_peers.py WHO MODEL [TEXT [lines]]: print the seconds to encode or to load, and a digest.

Loading starts before the imports. It ends with a first short text, so no table is left for later.
"""

import hashlib
import sys
import time

STARTED = time.perf_counter()

import numpy as np  # noqa: E402

CHARACTERS, EACH, LINES = 32_000_000, 8000, 200_000


def with_bpestage():
    from bpestage import load

    def loaded(model):
        tokenizer = load(model)
        return lambda texts: tokenizer.encode_batch(texts, allow_special=True, threads=2)

    return loaded, np.concatenate


def with_gigatoken():
    import awkward
    import gigatoken

    return lambda model: gigatoken.Tokenizer(model).encode_batch, awkward.flatten


def with_snaptokens():
    import snaptokens

    def flat(result):
        return np.frombuffer(result[0], np.uint32)

    return lambda model: snaptokens.Tokenizer.from_file(model).encode_batch_flat, flat


def with_tokie():
    import tokie

    def loaded(model):
        tokenizer = tokie.Tokenizer.from_json(model)
        return lambda texts: tokenizer.encode_batch_flat(texts, add_special_tokens=False)

    return loaded, lambda result: result[0]


def with_tokenizers():
    import tokenizers

    def loaded(model):
        tokenizer = tokenizers.Tokenizer.from_file(model).compile()
        return lambda texts: tokenizer.encode_batch(texts, add_special_tokens=False)

    return loaded, lambda encodings: np.concatenate([each.ids for each in encodings])


def main(who, model, path=None, by_lines=False):
    loaded, flattened = globals()[f"with_{who}"]()
    started, encode = STARTED, loaded(model)
    result = encode(["Hello"])
    if path:
        with open(path, encoding="utf-8", newline="") as file:
            text = file.read(CHARACTERS)
        texts = [text[at : at + EACH] for at in range(0, len(text), EACH)]
        texts = text.splitlines(keepends=True)[:LINES] if by_lines else texts
        started = time.perf_counter()
        result = encode(texts)
    seconds = time.perf_counter() - started
    print(seconds, hashlib.sha256(np.asarray(flattened(result)).astype(np.uint32)).hexdigest())


if __name__ == "__main__":
    main(*sys.argv[1:])
