"""Transplanted models, loaded and run by transformers in the environment that has PyTorch."""

import random
import re
import shlex

import pytest

import bpestage
from tests.corpora import real_texts
from tests.support import ROOT, ask_peers, skipping_offline

RUSSIAN = real_texts()[6]
UNTOUCHED = "The capital of France is Paris, and the capital of Italy is"
AS_JSON = "print = lambda text: json.dump(text, sys.stdout)\n"
CHECK = """
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    *names, text, foreign = sys.argv[1:]
    tokenizers = [AutoTokenizer.from_pretrained(name) for name in names]
    models, notes = zip(*(
        AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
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
    assert found["difference"] < 1e-6  # A larger matrix may be summed in another order.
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
                project.command(*shlex.split(line, comments=True)[1:], status=status)
        elif "transformers" in text:
            printed.append(ask_peers(AS_JSON + text, environment=".venv-torch"))
    assert "Paris" in printed[0]
