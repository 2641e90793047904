"""Transplanted models, loaded and run by transformers in the environment that has PyTorch."""

import random
import re
import shlex

import numpy as np
import pytest

import bpestage
from bpestage.exchange import hub
from tests.corpora import real_texts
from tests.language_models import read_tensors
from tests.support import ROOT, ask_peers, python_of, skipping_offline

RUSSIAN = real_texts()[6]
UNTOUCHED = "The capital of France is Paris, and the capital of Italy is"
AS_JSON = "print = lambda text: json.dump(text, sys.stdout)\n"
# In 64 bits, it does not matter that a processor sums a matrix of another size in another order.
CHECK = """
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    *names, text, foreign = sys.argv[1:]
    tokenizers = [AutoTokenizer.from_pretrained(name) for name in names]
    models, notes = zip(*(
        AutoModelForCausalLM.from_pretrained(name, dtype=torch.float64, output_loading_info=True)
        for name in names
    ))
    before, after = (each.get_vocab() for each in tokenizers)
    kept = sorted(before.keys() & after.keys())
    found = {"texts": [], "tied": [], "ends": []}
    logits = []
    for model, tokenizer, ids in zip(models, tokenizers, (before, after)):
        given = tokenizer(text, return_tensors="pt").input_ids
        with torch.no_grad():
            logits.append(model(given).logits[0][:, [ids[token] for token in kept]])
        written = model.generate(given, max_new_tokens=4, do_sample=False)
        found["texts"].append(tokenizer.decode(written[0]))
        layers = model.get_input_embeddings(), model.get_output_embeddings()
        found["tied"].append(layers[0].weight is layers[1].weight)
        found["ends"].append(tokenizer.decode(model.generation_config.eos_token_id))
    print(json.dumps(found | {
        "difference": ((logits[0] - logits[1]).abs().max() / logits[0].abs().max()).item(),
        "faults": [[*each["missing_keys"], *map(str, each["mismatched_keys"])] for each in notes],
        "ids": tokenizers[1](foreign, add_special_tokens=False).input_ids,
    }))
"""


def check(old, folder, new):
    found = ask_peers(CHECK, old, folder, UNTOUCHED, RUSSIAN[:2000], environment=".venv-torch")
    assert found["difference"] < 1e-6
    assert found["ids"] == new.encode(RUSSIAN[:2000]).tolist()
    assert found["faults"] == [[], []]
    assert found["tied"][0] == found["tied"][1]
    assert found["ends"][0] == found["ends"][1]
    assert all(len(text) > len(UNTOUCHED) for text in found["texts"])
    return found


@pytest.mark.download
@pytest.mark.parametrize(
    ("name", "is_tied"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", True),
        ("distilbert/distilgpt2", True),
        ("EleutherAI/pythia-70m", False),
    ],
)
@pytest.mark.parametrize(
    "change", [{"add_tokens": 300, "scripts": ["Cyrillic"]}, {"prune": 3000}], ids=["more", "fewer"]
)
def test_published_models_run_as_before_on_untouched_text(tmp_path, name, is_tied, change):
    from huggingface_hub import hf_hub_download

    with skipping_offline():
        hf_hub_download(name, "model.safetensors", etag_timeout=5)
    new = bpestage.train(texts=[RUSSIAN, UNTOUCHED], extend=f"hf:{name}", **change)
    bpestage.transplant(f"hf:{name}", new, tmp_path)
    found = check(name, tmp_path, new)
    assert found["tied"] == [is_tied, is_tied]
    assert found["texts"][0] == found["texts"][1]


@pytest.mark.slow
def test_a_sharded_bfloat16_model_with_an_output_bias(model, tmp_path):
    model.save(tmp_path / "old")
    make = """
        import torch
        from transformers import PhiConfig, PhiForCausalLM

        torch.manual_seed(0)
        sizes = {"hidden_size": 32, "intermediate_size": 2048, "num_attention_heads": 2}
        config = PhiConfig(vocab_size=2048, num_hidden_layers=2, eos_token_id=1999, **sizes)
        model = PhiForCausalLM(config).to(torch.bfloat16)
        torch.nn.init.normal_(model.lm_head.bias)
        model.save_pretrained(sys.argv[1], max_shard_size="200KB")
        print("null")
    """
    ask_peers(make, tmp_path / "old", environment=".venv-torch")
    new = bpestage.train(texts=[RUSSIAN, UNTOUCHED], extend=model, prune=200)
    assert bpestage.transplant(tmp_path / "old", new, tmp_path / "new")["vocab_size"] == 1920
    assert len(list((tmp_path / "new").glob("*.safetensors"))) > 2
    assert check(tmp_path / "old", tmp_path / "new", new)["tied"] == [False, False]


@pytest.mark.download
def test_the_tutorial_ends_in_a_running_model(project, monkeypatch):
    from huggingface_hub import hf_hub_download

    with skipping_offline():
        hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors", etag_timeout=5)
    monkeypatch.chdir(project.folder)
    rng = random.Random(0)
    words = ["".join(rng.choices(re.findall("[\u0430-\u044f]", RUSSIAN), k=7)) for _ in range(3000)]
    project.write("data/ru/a.txt", " ".join(words * 2))
    project.write("dev/ru/a.txt", RUSSIAN)
    project.write("dev/en/a.txt", UNTOUCHED)
    page, config, printed = (ROOT / "docs/versions-tutorial.md").read_text(), "", []
    for language, text in re.findall(r"```(yaml|sh|python)\n(.*?)```", page, re.DOTALL):
        if language == "yaml":
            project.write("config/config.yaml", config := config + text)
        elif language == "sh":
            for line in text.splitlines():
                status = int("# exit status 1" in line)
                tunes = "--tune" in line  # One step has to do.
                project.python = python_of(".venv-torch") if tunes else None
                words = [*shlex.split(line, comments=True)[1:], *["--tune-tokens", 1] * tunes]
                project.command(*words, status=status)
        elif "transformers" in text:
            printed.append(ask_peers(AS_JSON + text, environment=".venv-torch"))
    assert "Paris" in printed[0]


TINY = """
    import torch, transformers

    folder, is_tied = sys.argv[1], sys.argv[2] == "tied"
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "vocab_size": 2000}
    config = transformers.LlamaConfig(num_attention_heads=2, tie_word_embeddings=is_tied, **sizes)
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(config)
    model.to(torch.float32 if is_tied else torch.bfloat16).save_pretrained(folder)
    print(0)
"""


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["tied", "untied"])
def test_tuning_changes_only_the_new_rows_and_is_seeded(project, model, kind):
    folder, project.python = project.folder, python_of(".venv-torch")
    bpestage.train(extend=model, roles={"eos": "<|eos|>"}).save(folder / "in")
    ask_peers(TINY, folder / "in", kind, environment=".venv-torch")
    project.write("ru.txt", RUSSIAN)
    bpestage.train(folder / "ru.txt", extend=folder / "in", add_tokens=50).save(folder / "new")
    bpestage.transplant(folder / "in", folder / "new", folder / "plain")
    for name in ("a", "b")[: 2 if kind == "tied" else 1]:
        flags = ["--tune", "ru.txt", "--tune-tokens", 20_000]
        done = project.command("transplant", "in", "new", "-o", name, *flags)
    assert "will take about" in done.err
    figures = re.search(r"(\S+) transplanted, (\S+) tuned. The tuned rows are kept", done.out)
    assert float(figures[2]) < float(figures[1])
    plain, tuned, again = (read_tensors(folder / each) for each in ("plain", "a", name))
    for key, values in tuned.items():
        assert np.array_equal(values, again[key])
        assert np.array_equal(values[:2000], plain[key][:2000])
        assert len(values) != 2050 or not np.array_equal(values[2000:], plain[key][2000:])


@pytest.mark.slow
def test_tuning_keeps_the_new_tokens_out_of_other_text(project, model):
    folder = project.folder
    bpestage.train(extend=model, roles={"eos": "<|eos|>"}).save(folder / "in")
    ask_peers(TINY, folder / "in", "untied", environment=".venv-torch")
    text = project.write("ru.txt", RUSSIAN)
    new = bpestage.train(text, extend=folder / "in", add_tokens=50, scripts=["Cyrillic"])
    new.save(folder / "new")
    script = """
        import bpestage, torch, transformers

        folder, text, *others = sys.argv[1:]
        paths = [f"{folder}/{each}" for each in ("in", "new", "out")]
        bpestage.transplant(*paths, tune=text, tune_tokens=20_000)
        model = transformers.AutoModelForCausalLM.from_pretrained(paths[2], dtype=torch.float32)
        rows = [torch.tensor([bpestage.load(paths[1]).encode(each).tolist()]) for each in others]
        chances = [model(ids).logits.softmax(2)[0, :, 2000:].sum(1).mean().item() for ids in rows]
        print(json.dumps(chances))
    """
    english, russian = ask_peers(
        script, folder, text, UNTOUCHED, RUSSIAN[:99], environment=".venv-torch"
    )
    assert english < 50 / 2050 < russian


@pytest.mark.slow
def test_tuning_stays_within_a_short_context(project, model):
    base = bpestage.train(extend=model, roles={"eos": "<|eos|>"})
    for name in ("gpt2", "mpt"):
        base.save(project.folder / name)
    text = project.write("ru.txt", RUSSIAN)
    bpestage.train(text, extend=base, add_tokens=9).save(project.folder / "new")
    script = """
        import bpestage, transformers as t

        folder, sizes = sys.argv[1], {"vocab_size": 2001, "hidden_size": 16, "num_hidden_layers": 1}
        models = {
            "gpt2": t.GPT2LMHeadModel(t.GPT2Config(n_head=2, n_positions=32, **sizes)),
            "mpt": t.MptForCausalLM(t.MptConfig(n_heads=2, max_seq_len=32, **sizes)),
        }
        figures = []
        for name, model in models.items():
            model.config.bos_token_id = model.config.eos_token_id = None
            model.generation_config = t.GenerationConfig()
            model.save_pretrained(f"{folder}/{name}")
            paths = [f"{folder}/{each}" for each in (name, "new", "out")]
            figures += bpestage.transplant(*paths, tune=sys.argv[2])["bits_per_byte"].values()
        print(json.dumps(figures))
    """
    figures = ask_peers(script, project.folder, text, environment=".venv-torch")
    assert np.isfinite(figures).tolist() == [True] * 6


@pytest.mark.download
def test_an_encoder_pruned_to_one_language_gives_the_same_embeddings(tmp_path):
    name, lines = (
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        RUSSIAN.splitlines(),
    )
    with skipping_offline():
        new = bpestage.train(texts=lines, extend=f"hf:{name}", prune="unused")
        bpestage.transplant(f"hf:{name}", new, tmp_path)
    script = """
        from sentence_transformers import SentenceTransformer
        old, new = (SentenceTransformer(each).encode(sys.argv[3:]) for each in sys.argv[1:3])
        print(json.dumps(float(abs(old - new).max())))
    """
    source = hub.download(f"hf:{name}")
    assert (
        ask_peers(
            script, source, tmp_path, *(f" {x}" for x in lines[::20]), environment=".venv-torch"
        )
        < 1e-5
    )
    size = sum(path.stat().st_size for path in tmp_path.rglob("*"))
    assert 3 * size < (source / "model.safetensors").stat().st_size


@pytest.mark.download
def test_distilbert_predicts_as_before_when_it_is_extended(tmp_path):
    name = "distilbert/distilbert-base-uncased"
    with skipping_offline():
        new = bpestage.train(
            texts=[RUSSIAN], extend=f"hf:{name}", add_tokens=99, scripts="Cyrillic"
        )
        bpestage.transplant(f"hf:{name}", new, tmp_path)
    script = """
        from transformers import AutoModelForMaskedLM as Model, AutoTokenizer as Tokenizer
        def logits(name):
            given = Tokenizer.from_pretrained(name)(sys.argv[3], return_tensors="pt")
            return Model.from_pretrained(name)(**given).logits.detach()
        old, new = map(logits, sys.argv[1:3])
        print(json.dumps([new.shape[-1], float((old - new[..., :30522]).abs().max())]))
    """
    size, difference = ask_peers(
        script, hub.download(f"hf:{name}"), tmp_path, UNTOUCHED, environment=".venv-torch"
    )
    assert (size, difference < 1e-4) == (30_621, True)
