"""The jobs of one entry under `tokenizers`, from counting to export."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from bpestage.corpus.sources import describe_corpus
from bpestage.inputs.layout import Layout
from bpestage.inputs.layout_yaml import read_layout
from bpestage.inputs.recipe import Outline, Recipe
from bpestage.inputs.splits import Split
from bpestage.plan.builder import Plan
from bpestage.plan.evaluation import Plain
from bpestage.plan.models import Model, regex_identity
from bpestage.store.job import Job
from bpestage.version import VERSION

Entry = Mapping[str, Any]

_EXPORTS = (
    "vocab.parquet",
    "merges.parquet",
    "tokenizer.json",
    "tokenizer_config.json",
    "manifest.json",
)
_RECIPE_KEYS = {field.name for field in fields(Recipe)} - {"vocab_size", "layout", "base"}


def sizes_of(name: str, entry: Entry) -> dict[str, int]:
    sizes = entry["vocab_size"]
    return {f"{name}-{size}": size for size in sizes} if isinstance(sizes, list) else {name: sizes}


class Training:
    """One entry: it counts once and learns once, for its largest size."""

    def __init__(self, plan: Plan, name: str, entry: Entry, base: Model | None) -> None:
        self._plan = plan
        layout = read_layout(entry["layout"]) if "layout" in entry else None
        options = {key: entry[key] for key in _RECIPE_KEYS & set(entry)}
        options |= {"layout": layout, "base": base.outline if base else None}
        self.recipes = {
            result: Recipe(size, **options) for result, size in sizes_of(name, entry).items()
        }
        self._largest = max(self.recipes.values(), key=lambda recipe: recipe.vocab_size)
        self.shards = plan.shards(entry["corpus"], entry)
        self._split = self._largest.full_split()
        self._counts = self._count(self._split)
        start = {"base": base.table} if base else {}
        if layout:
            self._census = self._per_shard("census", {"tokens": layout.audited}, "census.json")
            start = {"layout": self._lock_layout(layout)}
        learned = self._learn(self._largest.learning(), {"counts": self._counts, **start})
        corpus = describe_corpus(source for shard in self.shards for source in shard.sources)
        self.models = {
            result: self._export(result, recipe, {"learned": learned, **start}, corpus)
            for result, recipe in self.recipes.items()
        }

    def plain(self, recipe: Recipe) -> Plain | None:
        """None if the entry is plain BPE itself."""
        if not (recipe.layout or recipe.base):
            return None
        split = recipe.bare_split()
        bare = replace(
            self._largest,
            layout=None,
            base=None,
            special_tokens=recipe.separators,
            split={"regex": split.pattern},
        )
        counts = self._counts if split == self._split else self._count(split)
        # Without its base, an extension has more to learn from than its budget may allow.
        table = self._learn(bare.learning() | {"fit_mb": bare.memory_mb}, {"counts": counts})
        return Plain(table, recipe.vocab_size - len(recipe.separators), recipe.separators)

    def audit(self, result: str, plain: Plain | None) -> str | None:
        layout = self._largest.layout
        if not (layout and plain):
            return None
        settings = {"layout": layout.to_json(), "size": plain.size}
        inputs: dict[str, Any] = {"census": self._census, "plain": plain.table}
        job = self._plan.add(Job.of("audit", settings, inputs, **self._whole_corpus()))
        files = {name: job.file(name) for name in ("audit.parquet", "audit.json")}
        self._plan.publish(f"tokenizers/{result}", files)
        return files["audit.json"]

    def _per_shard(self, stage: str, settings: dict[str, Any], output: str) -> list[str]:
        recipe, outputs = self._largest, []
        for shard in self.shards:
            options = shard.job_options(recipe.memory_mb, budget=vars(recipe.budget))
            job = Job.of(
                stage, {**settings, "separators": recipe.separators, **shard.contents}, **options
            )
            outputs.append(self._plan.add(job).file(output))
        return sorted(outputs)

    def _count(self, split: Split) -> str:
        pattern, recipe = {"pattern": split.pattern}, self._largest
        settings = {
            **pattern,
            **regex_identity(split),
            "sample": float(recipe.sample),
            "seed": recipe.seed,
        }
        parts = self._per_shard("count", settings, "counts.parquet")
        combine = Job.of("combine", pattern, {"parts": parts}, **self._whole_corpus())
        return self._plan.add(combine).file("counts.parquet")

    def _lock_layout(self, layout: Layout) -> str:
        inputs = {"census": self._census} if layout.prunes else {}
        job = Job.of("lock_layout", {"layout": layout.to_json()}, inputs)
        return self._plan.add(job).file("layout.lock.yaml")

    def _learn(self, settings: dict[str, Any], inputs: dict[str, str]) -> str:
        job = Job.of("learn", settings, inputs, **self._whole_corpus())
        return self._plan.add(job).file("vocab.parquet")

    def _whole_corpus(self) -> dict[str, Any]:
        recipe, size = self._largest, sum(shard.text_bytes for shard in self.shards)
        return {
            "hints": {"budget": vars(recipe.budget)},
            "mem_mb": min(512 + (30 * size >> 20), recipe.memory_mb + 256),
            "minutes": 10 + (size >> 30),
        }

    def _export(self, result: str, recipe: Recipe, inputs: dict[str, str], corpus: object) -> Model:
        settings = {
            "origin": {"settings": recipe.recorded(), "corpus": corpus},
            "specials": recipe.new_specials,
            "version": VERSION,
        }
        job = self._plan.add(
            Job.of("export", settings, inputs, mem_mb=512 + (recipe.vocab_size >> 9))
        )
        files = {name: job.file(name) for name in _EXPORTS}
        tiktoken = {"tokenizer.tiktoken": job.file("tokenizer.tiktoken")}
        folder = f"tokenizers/{result}"
        # With any of these, only the export can tell whether tiktoken would be exact.
        if recipe.layout or recipe.base or self._split.regex:
            self._plan.publish(folder, files, optional=tiktoken)
        else:
            self._plan.publish(folder, files | tiktoken, after=files.values())
        self._plan.publish(folder, {"counts.parquet": self._counts})
        if "layout" in inputs:
            self._plan.publish(folder, {"layout.lock.yaml": inputs["layout"]})
        return Model(
            files["vocab.parquet"], Outline(self._split, recipe.separators, recipe.vocab_size)
        )
