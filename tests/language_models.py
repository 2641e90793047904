"""Made-up checkpoints of language models, written and read with the safetensors library."""

import json

import numpy as np
import safetensors
import safetensors.numpy

WIDTH = 6
EMBEDDINGS, HEAD, BIAS = "model.embed_tokens.weight", "lm_head.weight", "lm_head.bias"
_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2", "I8": "i1"}


def write_language_model(
    folder, tokenizer, *, head=None, rows=None, dtype="F32", shards=1, config=None, more=None
):
    """`head` is None for a tied model, "copy" for one that stores its head too, or "own"."""
    tokenizer.save(folder)
    rng, rows = np.random.default_rng(0), rows or tokenizer.vocab_size
    tensors = {
        EMBEDDINGS: rng.normal(size=(rows, WIDTH)),
        "model.layers.0.mlp.weight": rng.normal(size=(rows, 3)),
        "model.norm.weight": rng.normal(size=WIDTH),
        **(more or {}),
    }
    if head == "copy":
        tensors[HEAD] = tensors[EMBEDDINGS]
    if head == "own":
        tensors |= {HEAD: rng.normal(size=(rows, WIDTH)), BIAS: rng.normal(size=rows)}
    names = [f"model-{i + 1:05}-of-{shards:05}.safetensors" for i in range(shards)]
    names = names if shards > 1 else ["model.safetensors"]
    homes = {name: names[i % shards] for i, name in enumerate(tensors)}
    for file in names:
        own = {name: _stored(tensors[name], dtype) for name in tensors if homes[name] == file}
        content = safetensors.numpy.save(own, {"format": "pt"})
        size = int.from_bytes(content[:8], "little")
        header = content[8 : 8 + size].replace(b'"U16"', b'"BF16"')
        (folder / file).write_bytes(
            len(header).to_bytes(8, "little") + header + content[8 + size :]
        )
    if shards > 1:
        index = {"metadata": {"total_size": 1}, "weight_map": homes}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    # By chance, the blocks are as wide as the vocabulary.
    settings = {"model_type": "llama", "vocab_size": rows, "intermediate_size": rows}
    settings |= config or {}
    (folder / "config.json").write_text(json.dumps(settings))
    return folder


def _stored(values, dtype):
    if dtype == "BF16":
        return (values.astype("<f4").view("<u4") >> 16).astype("<u2")
    return values.astype(_TYPES[dtype])


def read_tensors(folder):
    """Each tensor's values as float64, which holds every stored value exactly."""
    found = {}
    for path in folder.glob("*.safetensors"):
        for name, tensor in safetensors.deserialize(path.read_bytes()):
            values = np.frombuffer(tensor["data"], _TYPES[tensor["dtype"]]).reshape(tensor["shape"])
            if tensor["dtype"] == "BF16":
                values = (values.astype("<u4") << 16).view("<f4")
            found[name] = values.astype(np.float64)
    return found
