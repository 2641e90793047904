"""The jobs of one entry under `tokenizers`, from counting to export."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from bpestage.inputs.corpus import describe_corpus
from bpestage.inputs.layout_yaml import read_layout
from bpestage.inputs.recipe import Recipe
from bpestage.inputs.splits import Split
from bpestage.inputs.tokenizer_json import Outline
from bpestage.plan.builder import Plan
from bpestage.plan.job import Job
from bpestage.plan.models import Model, regex_identity
from bpestage.version import VERSION

Entry = Mapping[str, Any]

_EXPORTS = (
    "vocab.parquet",
    "merges.parquet",
    "tokenizer.json",
    "tokenizer_config.json",
    "manifest.json",
)
_PLAIN_KEYS = {field.name for field in fields(Recipe)} - {"vocab_size", "layout", "base"}


def sizes_of(name: str, entry: Entry) -> dict[str, int]:
    sizes = entry["vocab_size"]
    return {f"{name}-{size}": size for size in sizes} if isinstance(sizes, list) else {name: sizes}


class Training:
    """One entry: it counts once and learns once, for its largest size."""

    def __init__(self, plan: Plan, name: str, entry: Entry, base: Model | None) -> None:
        self._plan = plan
        layout = read_layout(entry["layout"]) if "layout" in entry else None
        options = {key: entry[key] for key in _PLAIN_KEYS & set(entry)}
        options |= {"layout": layout, "base": base.outline if base else None}
        self.recipes = {
            result: Recipe(size, **options) for result, size in sizes_of(name, entry).items()
        }
        self._largest = max(self.recipes.values(), key=lambda recipe: recipe.vocab_size)
        self.shards = plan.shards(entry["corpus"], entry)
        self._split = self._largest.full_split()
        self._counts = self._count(self._split)
        self._census = self._take_census() if layout else None
        self._lock = self._lock_layout() if layout else {}
        start = {"base": base.table} if base else self._lock
        learned = self._learn(self._largest, self._counts, start)
        corpus = describe_corpus(source for shard in self.shards for source in shard.sources)
        self.models = {
            result: self._export(result, recipe, {"learned": learned, **start}, corpus)
            for result, recipe in self.recipes.items()
        }

    def plain(self, recipe: Recipe) -> dict[str, Any] | None:
        """How to get plain BPE with the same split and size; None if that is what the entry is."""
        if not (recipe.layout or recipe.base):
            return None
        split = recipe.bare_split()
        plain = replace(
            self._largest,
            layout=None,
            base=None,
            special_tokens=recipe.separators,
            split={"regex": split.pattern},
        )
        counts = self._counts if split == self._split else self._count(split)
        # Without its base, an extension has more to learn from than its budget may allow.
        table = self._learn(plain, counts, {}, fit_budget=True)
        return {"table": table, "size": recipe.vocab_size, "specials": recipe.separators}

    def audit(self, result: str, recipe: Recipe) -> str | None:
        plain = self.plain(recipe)
        if not (self._census and recipe.layout and plain):
            return None
        settings = {
            "layout": recipe.layout.to_json(),
            "size": plain["size"] - len(plain["specials"]),
        }
        job = self._plan.add(
            Job.of(
                "audit", settings, {**self._census, "plain": plain["table"]}, **self._whole_corpus()
            )
        )
        files = {name: job.file(name) for name in ("audit.parquet", "audit.json")}
        self._plan.publish(f"tokenizers/{result}", files)
        return files["audit.json"]

    def _count(self, split: Split) -> str:
        recipe = self._largest
        settings: dict[str, Any] = {"pattern": split.pattern, "separators": recipe.separators}
        settings |= {"sample": float(recipe.sample), "seed": recipe.seed}
        settings |= regex_identity(split)
        budget = vars(recipe.budget)
        jobs = (
            Job.of(
                "count",
                settings | shard.contents,
                **shard.job_options(recipe.memory_mb, budget=budget),
            )
            for shard in self.shards
        )
        parts = sorted(self._plan.add(job).file("counts.parquet") for job in jobs)
        combine = Job.of(
            "combine", {"pattern": split.pattern}, {"parts": parts}, **self._whole_corpus()
        )
        return self._plan.add(combine).file("counts.parquet")

    def _take_census(self) -> dict[str, list[str]]:
        recipe = self._largest
        assert recipe.layout
        settings = {"tokens": recipe.layout.audited, "separators": recipe.separators}
        jobs = (
            Job.of(
                "census",
                settings | shard.contents,
                **shard.job_options(recipe.memory_mb, budget=vars(recipe.budget)),
            )
            for shard in self.shards
        )
        return {"census": sorted(self._plan.add(job).file("census.json") for job in jobs)}

    def _lock_layout(self) -> dict[str, str]:
        layout = self._largest.layout
        assert layout
        job = Job.of(
            "lock_layout", {"layout": layout.to_json()}, self._census if layout.prunes else {}
        )
        return {"layout": self._plan.add(job).file("layout.lock.yaml")}

    def _learn(
        self, recipe: Recipe, counts: str, start: dict[str, str], fit_budget: bool = False
    ) -> str:
        settings = recipe.learning() | ({"fit_mb": recipe.memory_mb} if fit_budget else {})
        job = Job.of("learn", settings, {"counts": counts, **start}, **self._whole_corpus())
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
        if (
            recipe.layout or recipe.base or self._split.regex
        ):  # Only the export can tell if it is exact.
            self._plan.publish(folder, files, optional=tiktoken)
        else:
            self._plan.publish(folder, files | tiktoken, after=files.values())
        self._plan.publish(folder, {"counts.parquet": self._counts})
        if self._lock:
            self._plan.publish(folder, {"layout.lock.yaml": self._lock["layout"]})
        return Model(
            files["vocab.parquet"], Outline(self._split, recipe.separators, recipe.vocab_size)
        )
