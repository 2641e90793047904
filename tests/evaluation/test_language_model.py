"""What a comparison's language models read, and how they are scored."""

import json
import random

import numpy as np
import pyarrow.parquet as pq
import pytest

from bpestage.core.arrays import Ragged
from bpestage.corpus.batches import Batch
from bpestage.evaluation.language_model import passages
from bpestage.evaluation.language_model.spec import SHAPES, LanguageModelSpec
from bpestage.evaluation.language_model.streams import lanes_of, scored_stream
from tests.corpora import real_texts
from tests.support import ROOT, ask_peers, python_of, write_documents


def batch_of(texts):
    return Batch(Ragged.of_bytes(texts), ["source"] * len(texts))


def test_passages_are_whole_text_and_join_to_their_document():
    rng = random.Random(0)
    for alphabet in ("ab \n", "ab ", "aé語😀"):
        document = "".join(rng.choices(alphabet, k=500))
        cut = list(passages.cut(document.encode(), 32))
        assert "".join(passage.decode() for passage in cut) == document
        assert all(16 <= len(passage) <= 32 for passage in cut[:-1])


def test_a_passage_that_the_holdout_has_is_not_trained_on():
    licence, own = b"the same licence\n", [b"int one = 1;\n", b"int two = 2;\n"]
    text = batch_of([licence + each for each in own])
    held_out = batch_of([licence + b"int six = 6;\n"])
    assert sorted(passages.for_training(text, [held_out], 20, seed=0)) == own


def test_a_copy_of_the_holdout_under_another_header_is_not_trained_on():
    held, other = (real_texts()[0][start : start + 9000].encode() for start in (0, 50_000))
    text = batch_of([b"// Vendored.\r\n" + held.replace(b"\n", b"\r\n"), other])
    kept = passages.for_training(text, [batch_of([held])], 4096, seed=0)
    assert sorted(kept) == sorted(passages.cut(other, 4096))


def test_a_lane_holds_the_same_passages_under_any_tokenizer(model):
    texts = [real_texts()[0][i : i + 90].encode() for i in range(0, 9000, 90)]
    for vocabulary in (model._vocabulary, model._vocabulary.unmerged()):
        spellings = [*vocabulary.tokens, b"\0"]
        for lane, ids in enumerate(lanes_of(vocabulary, texts, 4, 300).ids):
            read = b"".join(spellings[i] for i in ids)
            assert b"".join(b"\0" + text for text in texts[lane::4]).startswith(read)


def test_the_bytes_in_view_start_again_with_each_row_and_passage(model):
    stream = scored_stream(model._vocabulary.unmerged(), [b"abcde", b"fg"])
    assert stream.sizes.tolist() == [0, 1, 1, 1, 1, 1, 0, 1, 1]
    assert stream.bytes_in_view(4).tolist() == [0, 1, 2, 3, 1, 0, 0, 1]


def test_every_vocabulary_gets_the_same_compute():
    (trial,) = LanguageModelSpec(corpus="c", tokens=10**8, seeds=1).trials(32768)
    shape = SHAPES["small"]
    tokens = {size: trial.steps(size) * shape.rows * shape.context for size in (32768, 131072)}
    assert tokens[32768] == pytest.approx(10**8, rel=1e-3)
    for size, count in tokens.items():
        weights = 6 * 13 * 384**2 + size * 384 + 6 * 1024 * 384
        assert 6 * weights * count == pytest.approx(trial.operations, rel=1e-3)


@pytest.mark.slow
def test_a_missing_extra_is_named_before_any_job(project):
    project.env = {"PYTHONPATH": str(project.folder / "hook")}
    project.write("hook/sitecustomize.py", "import sys\nsys.modules['torch'] = None")
    configure(project, ["gpt2"])
    assert not project.run(status=2)
    assert "pip install 'bpestage[lm]'" in project.output


def configure(project, splits):
    project.write("data/corpus.txt", real_texts()[0][:60_000])
    write_documents(project, "data/dev", 12, 60_000)
    entry = {"corpus": "data", "holdout": "data/dev", "vocab_size": 400, "sweep": {"split": splits}}
    training = {"corpus": "data", "size": "tiny", "tokens": 20_000, "seeds": 1}
    project.configure(
        tokenizers={"t": entry},
        comparisons={"c": {"tokenizers": "t", "holdout": "data/dev", "language_model": training}},
    )


# Trains the job's model again, and scores it one token at a time, from that token's context alone.
LITERAL_SCORE = """
    import math, pathlib, torch, bpestage
    from bpestage.core.arrays import Ragged
    from bpestage.corpus.batches import Batch
    from bpestage.evaluation.language_model import passages
    from bpestage.evaluation.language_model.spec import Trial
    from bpestage.evaluation.language_model.trial import run_trial
    from bpestage.evaluation.samples.sample_file import read_sample

    sys.path.append(sys.argv[1])
    from tests.literal import NGram

    tokenizer, stored = bpestage.load(sys.argv[2]), json.loads(sys.argv[3])
    text, holdout = (read_sample(pathlib.Path(path)) for path in sys.argv[4:])
    trial = Trial(*(stored[field] for field in Trial._fields))
    model = run_trial(trial, tokenizer._vocabulary, text, {"": holdout}, 2)[1].model.cpu()

    mark, context, longest = tokenizer.vocab_size, 256, 4096
    def stream_of(texts):
        return [token for text in texts for token in [mark, *tokenizer.encode(text).tolist()]]

    scored = passages.for_scoring({"": holdout}, longest, trial.scored_bytes).passages
    stream, bits = stream_of(scored), 0
    for i, token in enumerate(stream):
        if token != mark:
            with torch.no_grad():
                seen = torch.tensor([stream[(i - 1) // context * context : i]])
                logits = model.embed_tokens.weight[:mark] @ model(seen).last_hidden_state[0, -1]
            bits -= math.log2(logits.double().softmax(0)[token])

    training = passages.for_training(text, [holdout], longest, trial.seed)
    length = stored["tokens"] // 16 + 1
    lanes = [stream_of((training * 16 * 4)[lane::16])[:length] for lane in range(16)]
    floor = min(
        sum(cost for cost, token in zip(model.bits(stream), stream) if token != mark)
        for model in (NGram(lanes, mark + 1, order) for order in (1, 2, 3, 4))
    )
    size = sum(map(len, scored))
    print(json.dumps([size, bits / size, floor / size]))
"""


@pytest.mark.slow
def test_a_language_model_through_the_workflow_equals_a_literal_computation(project):
    project.python = python_of(".venv-torch")
    configure(project, ["gpt2"])
    assert project.run()["train_language_model"] == 1
    assert "training 1 language model of 2 layers will take about" in project.output

    (row,) = pq.read_table(project.results / "comparisons/c/leaderboard.parquet").to_pylist()
    (stored,) = project.results.glob("store/train_language_model/*/trial.json")
    job = json.loads(stored.parent.with_suffix(".json").read_text())
    samples = [project.results / "store" / job["inputs"][key][0] for key in ("text", "samples")]
    size, rate, floor = ask_peers(
        LITERAL_SCORE,
        *(ROOT, project.results / "tokenizers/t-gpt2", stored.read_text(), *samples),
        environment=".venv-torch",
    )
    assert size == sum(file.stat().st_size for file in project.folder.glob("data/dev/*"))
    assert row["lm_bits_per_byte"] == pytest.approx(rate, rel=1e-4)
    assert row["lm_floor_bits_per_byte"] == pytest.approx(floor, rel=1e-5)
    assert rate < np.log2(400) / row["bytes_per_token"]  # The model is better than guessing.

    configure(project, ["gpt2", "code"])
    assert project.run()["train_language_model"] == 1
    assert "too small to judge" in project.command("inspect", "results/comparisons/c").out
    assert not project.run()
    assert "will take about" not in project.output


# Counts the bytes of all live tensors in two steps. Fake tensors have sizes, and no contents.
PEAK_BYTES = """
    import weakref, numpy, torch
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves
    from bpestage.evaluation.language_model.spec import SHAPES
    from bpestage.evaluation.language_model.transformer import Transformer

    class Meter(TorchDispatchMode):
        live, peak = weakref.WeakKeyDictionary(), 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            for tensor in filter(torch.is_tensor, tree_leaves(result)):
                self.live[tensor.untyped_storage()] = tensor.untyped_storage().nbytes()
            self.peak = max(self.peak, sum(self.live.values()))
            return result

    torch.nn.Module.to = lambda module, device: module  # Fake weights cannot be moved,
    torch.Tensor.__float__ = lambda tensor: 0.0  # and a fake loss has no value.
    shape, vocab_size, has_bfloat16 = SHAPES[sys.argv[1]], *map(json.loads, sys.argv[2:])
    with FakeTensorMode(allow_non_fake_inputs=True), Meter() as meter:
        model = Transformer(shape, vocab_size, 0, 1, "cpu")
        model.rows_at_once, model._has_bfloat16 = shape.rows_on_gpu(vocab_size), has_bfloat16
        model.logits_at_once = 1 << 30
        rows = numpy.zeros((min(2 * model.rows_at_once, shape.rows), shape.context + 1), int)
        for some in (rows[:1], rows):
            model.learn(some)
            model.update(0.5)
    print(meter.peak)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "vocab_size", "has_bfloat16"),
    [
        ("small", 32_768, False),
        ("medium", 1000, False),
        ("medium", 131_072, True),
        ("medium", 262_144, False),
    ],
)
def test_a_training_fits_a_gpu_of_16_gib(size, vocab_size, has_bfloat16):
    arguments = size, json.dumps(vocab_size), json.dumps(has_bfloat16)
    assert 6 << 30 < ask_peers(PEAK_BYTES, *arguments, environment=".venv-torch") < 12 << 30


GRADIENT_GAP = """
    import numpy, torch
    from bpestage.evaluation.language_model.spec import SHAPES
    from bpestage.evaluation.language_model.transformer import Transformer

    rows, gradients = numpy.random.default_rng(0).integers(301, size=(16, 257)), []
    for is_literal in (True, False):
        model = Transformer(SHAPES["tiny"], 300, 0, 1, "cpu")
        if is_literal:
            ids = torch.from_numpy(rows)
            states = model.model(ids[:, :-1]).last_hidden_state.flatten(0, 1)
            logits, targets = states @ model.model.embed_tokens.weight[:300].T, ids[:, 1:].flatten()
            nats = torch.nn.CrossEntropyLoss(ignore_index=300, reduction="sum")(logits, targets)
            (nats / len(targets)).backward()
        else:
            model.rows_at_once, model.logits_at_once = 3, 100
            assert abs(model.learn(rows) - nats.item() / len(targets)) < 1e-4
        gradients.append(torch.cat([each.grad.flatten() for each in model.model.parameters()]))
    print(float((gradients[0] - gradients[1]).norm() / gradients[0].norm()))
"""


@pytest.mark.slow
def test_a_step_in_portions_has_the_gradient_of_the_whole_loss():
    assert ask_peers(GRADIENT_GAP, environment=".venv-torch") < 1e-5
