"""serial_work.py TASK THREADS ARGUMENT...: print the CPU seconds of the main thread, and of all."""

import json
import sys
import time
from pathlib import Path

import bpestage

BATCH_ROUNDS = 10  # One round is too short to sample.


def train(threads, source):
    return lambda: bpestage.train(source, vocab_size=65536, split="gpt2", threads=threads)


def batch(threads, model, source):
    text = Path(source).read_text("utf-8")
    texts = [text[at : at + 8000] for at in range(0, len(text), 8000)]
    models = [bpestage.load(model) for _ in range(BATCH_ROUNDS)]
    for each in models:
        each.encode_batch(["Hello"])
    return lambda: [len(each.encode_batch(texts, threads=threads)) for each in models]


def dataset(threads, model, source, output):
    tokenizer = bpestage.load(model)
    bpestage.build_dataset(tokenizer, __file__, output)
    return lambda: bpestage.build_dataset(tokenizer, source, output, threads=threads)


if __name__ == "__main__":
    work = globals()[sys.argv[1]](int(sys.argv[2]), *sys.argv[3:])
    before = time.thread_time(), time.process_time()
    work()
    print(json.dumps([time.thread_time() - before[0], time.process_time() - before[1]]))
