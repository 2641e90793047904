"""peers.py TASK ARGUMENT...: one pre-token of timed work, in a fresh process.

A task that is timed inside the process prints its seconds and a digest of its IDs.
"""

import hashlib
import json
import mmap
import sys
import time

CHUNK = 1 << 18


def chunks(path, size=CHUNK):
    """Text cut between a letter or digit and a space, which changes no pre-token."""
    import re

    rest = b""
    with open(path, "rb") as file:
        while block := file.read(size):
            rest += block
            if cut := re.match(rb"(?s).*[A-Za-z0-9](?= )", rest):
                yield rest[: cut.end()]
                rest = rest[cut.end() :]
    yield rest


def report(started, get_ids):
    seconds = time.perf_counter() - started
    import numpy as np

    print(seconds, hashlib.sha256(np.asarray(get_ids()).astype(np.uint32)).hexdigest())


def write_tokens(tokens, output):
    with open(output, "w") as file:
        json.dump([token.hex() for token in tokens], file)


def train_gigatoken(path, size, output):
    import gigatoken

    _, merges = gigatoken.train_bpe(path, int(size), [])
    write_tokens([left + right for left, right in merges], output)


def train_gigabpe(path, size, output):
    import gigabpe

    gigabpe.train_tokenizer([path], int(size), output, threads=2)


def train_rustbpe(path, size, pattern, output):
    import rustbpe

    trainer = rustbpe.Tokenizer()
    texts = (chunk.decode() for chunk in chunks(path))
    trainer.train_from_iterator(texts, int(size), buffer_size=64, pattern=pattern)
    write_tokens([bytes(token) for token, _ in trainer.get_mergeable_ranks()[256:]], output)


def encode_bpestage(model, path):
    import bpestage

    tokenizer = bpestage.load(model)
    tokenizer.encode(" " * 100_000)  # Builds the tables, as the peers do when they load.
    started = time.perf_counter()
    with open(path, "rb") as file:
        ids = tokenizer.encode(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), threads=2)
    report(started, lambda: ids)


def encode_gigatoken(model, path):
    import awkward
    import gigatoken

    tokenizer = gigatoken.Tokenizer(model)
    started = time.perf_counter()
    ids = tokenizer.encode_files(gigatoken.TextFileSource([path]))
    report(started, lambda: awkward.flatten(ids).to_numpy())


def count_gigatoken(model, path):
    import awkward
    import gigatoken

    source = gigatoken.JsonlFileSource([path])
    print(awkward.sum(awkward.num(gigatoken.Tokenizer(model).encode_files(source))))


def encode_batches(model, path):
    import bpestage

    with open(path) as file:
        texts = list(iter(lambda: file.read(8000), ""))
    tokenizer = bpestage.load(model)
    for _ in range(40):  # One round is too short to sample.
        tokenizer.encode_batch(texts, threads=2)


def encode_tokenizers(model, path):
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(model).compile()
    with open(path) as file:
        text = file.read()
    started = time.perf_counter()
    (encoding,) = tokenizer.encode_batch([text])
    report(started, lambda: encoding.ids)


def digest_tokenizers(model, path):
    import numpy as np
    import tokenizers

    tokenizer, digest = tokenizers.Tokenizer.from_file(model).compile(), hashlib.sha256()
    texts = [chunk.decode() for chunk in chunks(path)]
    for encoding in tokenizer.encode_batch(texts, add_special_tokens=False):
        digest.update(np.asarray(encoding.ids, np.uint32))
    print(digest.hexdigest())


def write_gigatoken(model, path, output):
    import awkward
    import gigatoken
    import numpy as np

    encoded = gigatoken.Tokenizer(model).encode_files(gigatoken.TextFileSource([path]))
    ids = awkward.flatten(encoded).to_numpy()
    if output.endswith(".bin"):
        with open(output, "wb") as file:
            for start in range(0, len(ids), 1 << 20):
                file.write(ids[start : start + (1 << 20)].astype(np.uint16))
        return
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = pa.LargeListArray.from_arrays([0, len(ids)], ids)
    table = pa.table({"source": [path], "input_ids": rows})
    pq.write_table(table, output, compression="none", write_statistics=False)


def train_parity(output, n_merges, *paths):
    import tokenizers

    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = tokenizers.trainers.ParityBpeTrainer(num_merges=int(n_merges))
    texts = [map(bytes.decode, chunks(path)) for path in paths]
    trainer.train_from_iterator(tokenizer, texts, ratio=[1.0] * len(paths))
    tokenizer.save(output)


def shuffle_datatrove(model, sources, output):
    """Encode with an end token, and shuffle within files and then across them."""
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.tokens import DocumentTokenizer, DocumentTokenizerMerger

    encode = DocumentTokenizer(f"{output}/shards", model, eos_token="<|endoftext|>", batch_size=100)
    merge = DocumentTokenizerMerger(f"{output}/shards", f"{output}/merged", "all", progress=False)
    steps = [JsonlReader(sources, glob_pattern="*.jsonl"), encode]
    LocalPipelineExecutor(steps, 4, 2, logging_dir=f"{output}/logs", start_method="fork").run()
    LocalPipelineExecutor([merge], logging_dir=f"{output}/merge-logs").run()


def train_sentencepiece(source, size, output):
    import sentencepiece

    options = {"vocab_size": int(size), "num_threads": 2, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(input=source, model_prefix=output, **options)


def map_chats(model, template, source, output):
    """Print the time of `map` alone, without the imports and the parsing of the JSON."""
    import tempfile
    from pathlib import Path

    import datasets
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    tokenizer.chat_template = Path(template).read_text()

    def encode(batch):
        found = tokenizer.apply_chat_template(batch["messages"], return_assistant_tokens_mask=True)
        return {name: found[name] for name in ("input_ids", "assistant_masks")}

    with tempfile.TemporaryDirectory() as cache:
        chats = datasets.load_dataset("json", data_files=source, split="train", cache_dir=cache)
        started = time.perf_counter()
        rows = chats.map(encode, batched=True, num_proc=2, remove_columns=chats.column_names)
        print(time.perf_counter() - started)
        rows.to_parquet(output)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
