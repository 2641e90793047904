"""TRL and PyTorch take our rows as they are."""

import os
import random
import re
import subprocess

import pytest

import bpestage
from tests import published
from tests.chats import random_chat
from tests.support import ROOT, ask_peers, json_lines, python_of, skipping_offline

pytestmark = pytest.mark.slow

SCRIPT = """
    import contextlib, datasets, torch, transformers, trl
    import bpestage

    tokenizer, packed, padded, single, scratch = sys.argv[1:]
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer)
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(
        vocab_size=len(tokenizer), hidden_size=32, intermediate_size=64, num_hidden_layers=2,
        num_attention_heads=2, initializer_range=0.5, use_cache=False,
    ))
    rows = datasets.load_dataset(packed, split="train", cache_dir=scratch)
    options = trl.SFTConfig(
        scratch, max_steps=2, max_length=None, per_device_train_batch_size=2, use_cpu=True,
        bf16=False, report_to="none", save_strategy="no", logging_steps=1,
    )

    def loss(row, **more):
        inputs = {key: torch.as_tensor(value).reshape(1, -1) for key, value in row.items()}
        n_labels = (inputs["labels"] != -100).sum()
        return (model(**inputs, **more).loss * n_labels).item()

    ours, singles = bpestage.open_dataset(packed), bpestage.open_dataset(single)
    number = max(range(len(rows)), key=lambda i: len(rows[i]["record"]))
    row = ours[number]
    segments = torch.as_tensor(row["position_ids"] == 0).cumsum(0)
    boundaries = (segments[:, None] == segments).tril()[None, None]
    losses = {
        "singly": sum(loss(singles[record - 1]) for record in rows[number]["record"]),
        "with a mask": loss(row, attention_mask=boundaries),
        "with positions": loss(row),
        "without boundaries": loss({key: row[key] for key in ("input_ids", "labels")}),
    }
    with contextlib.redirect_stdout(sys.stderr):
        trainer = trl.SFTTrainer(model, options, train_dataset=rows, processing_class=tokenizer)
        batch = trainer.data_collator([trainer.train_dataset[number]])
        collated = {key: batch[key][0].tolist() == value.tolist() for key, value in row.items()}
        trainer.train()
    loader = torch.utils.data.DataLoader(
        bpestage.open_dataset(padded), 2, num_workers=1, multiprocessing_context="spawn"
    )
    print(json.dumps({
        "losses": losses,
        "collated": collated,
        "steps": [each["loss"] for each in trainer.state.log_history if "loss" in each],
        "batch": {key: [*each.shape, str(each.dtype)] for key, each in next(iter(loader)).items()},
    }))
"""


def test_sft_trainer_takes_packed_chats_and_packing_changes_no_loss(project, chat_folder):
    rng = random.Random(0)
    source = project.write("a.jsonl", json_lines(random_chat(rng) for _ in range(40)))
    packs = {"packed": {"length": 700}, "padded": {"length": 700, "pad": "<|pad|>"}, "single": None}
    for name, pack in packs.items():
        bpestage.build_dataset(
            chat_folder, source, project.folder / name, chat="messages", pack=pack
        )
    folders = [project.folder / name for name in [*packs, "scratch"]]
    found = ask_peers(SCRIPT, chat_folder, *folders, environment=".venv-torch")

    same = pytest.approx(found["losses"].pop("singly"), rel=1e-5)
    assert found["losses"].pop("without boundaries") != same
    assert found["losses"] == {"with a mask": same, "with positions": same}
    columns = ["input_ids", "labels", "position_ids"]
    assert found["collated"] == dict.fromkeys(columns, True)
    assert [0 < loss < 100 for loss in found["steps"]] == [True, True]
    assert found["batch"] == {name: [2, 700, "torch.int64"] for name in columns}


@pytest.mark.download
def test_the_tutorial(project):
    from huggingface_hub import snapshot_download

    with skipping_offline():
        snapshot_download(
            published.ON_THE_HUB["smollm2"], allow_patterns=["*.json", "*.safetensors"]
        )
    blocks = dict(
        re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/chats.md").read_text(), re.DOTALL)
    )
    project.write("chats.jsonl", blocks["json"])
    project.write("config/config.yaml", blocks["yaml"])
    printed = [project.command(*line.split()[1:]).out for line in blocks["sh"].splitlines()]
    assert printed[-1].endswith(blocks["text"])
    script = [python_of(".venv-torch"), "-c", blocks["python"]]
    env = os.environ | {"HF_DATASETS_CACHE": str(project.folder / "cache")}
    assert b"'train_loss'" in subprocess.check_output(script, cwd=project.folder, env=env)
