"""The jobs of one design under `tokenizers`, from counting to export."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bpestage.core.version import VERSION
from bpestage.corpus.parts import WHOLE
from bpestage.exchange.ancestors import Lineage
from bpestage.text.model_settings import BPE, MARKED, UNIGRAM
from bpestage.training.design.layout import Layout
from bpestage.training.recipe import Recipe
from bpestage.workflow.plan.builder import EntryPlan, Needs
from bpestage.workflow.plan.config import TokenizerEntry
from bpestage.workflow.plan.evaluation import Plain, holdout_of
from bpestage.workflow.plan.models import Model, regex_identity
from bpestage.workflow.plan.shards import Shard, identities
from bpestage.workflow.store.job import Job, without_name
from bpestage.workflow.store.links import Publication

Settings = Mapping[str, Any]

_EXPORTS = ("vocab.parquet", "merges.parquet", "tokenizer_config.json", "manifest.json")
_TIKTOKEN = "tokenizer.tiktoken"


class Training:
    """Plans one design. Its sizes share the counts, and where they can, the learned merges too."""

    def __init__(
        self, entry: EntryPlan, name: str, spec: TokenizerEntry, base: Model | None
    ) -> None:
        self._entry, self._spec, self.base, plan = entry, spec, base, entry.plan
        plan.require([path for path in (spec.layout, spec.chat_template) if path])
        self.recipes = {
            result: Recipe(each, base.outline if base else None)
            for result, each in spec.results(name).items()
        }
        self._largest = max(self.recipes.values(), key=lambda recipe: recipe.size)
        self.holdout = holdout_of(plan, spec)
        held_out = identities(self.holdout)
        corpora = {
            name: plan.corpus(part.paths, part.reading, part.shard_bytes, held_out)
            for name, part in spec.parts.items()
        }
        self.parts = {name: corpus.shards for name, corpus in corpora.items()} or {WHOLE: []}
        self.shards = [shard for shards in self.parts.values() for shard in shards]
        self._counts = {name: self._count_all(each) for name, each in self.recipes.items()}
        # The inputs of training's first phases.
        self._start = {"base": base.folder} if base else {}
        if layout := self._largest.layout:
            self._start["layout"] = self._lock_layout(layout).file("layout.lock.yaml")
        self._corpus = plan.describe(corpora.values())
        if any(shard.reading.skips for shard in self.shards):
            self._corpus["skipped"] = 0  # `export` fills in the number that counting finds.
        self.models = {result: self._finish(result) for result in self.recipes}

    def plain(self, recipe: Recipe) -> Plain | None:
        """Plan plain BPE of the same size, if the audit or the report needs that baseline.

        An extension's report has the base as its baseline.
        """
        if not (recipe.layout or (recipe.spec.superwords and not recipe.base)):
            return None
        plain = self._largest.plain()
        # The baseline trains from scratch, so its counts may need cutting to fit the budget.
        learned = self._learn(plain, {"fit_mb": plain.spec.memory_mb}, {})
        specials = list(plain.spec.special_tokens)
        return Plain(learned.folder, recipe.size - len(specials), specials)

    def audit(self, result: str, plain: Plain | None) -> Job | None:
        layout = self._largest.layout
        if not (layout and plain):
            return None
        settings = {"layout": layout.to_json(), "size": plain.size}
        census = self._census(layout)
        inputs = {
            "census": _files(census, "census.json"),
            "pretokens": _files(census, "pretokens.parquet"),
            "plain": [plain.folder],
        }
        job = self._entry.add("audit", settings, inputs, self._for_whole_corpus())
        links = {"audit.parquet": job.file("audit.parquet")}
        followers = {"audit.json": job.file("audit.json")}
        self._entry.plan.publish(Publication(f"tokenizers/{result}", links | followers))
        return job

    def _learn(self, recipe: Recipe, more: Settings, start: Mapping[str, str]) -> Job:
        counts = [self._count(recipe, shards) for shards in self.parts.values()]
        read = self.parts if recipe.spec.superwords else {}
        parts = [
            {"name": name, "portion": portion, "shards": [s.contents for s in read.get(name, [])]}
            for name, portion in recipe.portions.items()
        ]
        needs = self._for_whole_corpus()
        if read:
            sources = {name: [s.sources.columns for s in shards] for name, shards in read.items()}
            needs = replace(
                Needs.of_text(sum(shard.text_bytes for shard in self.shards), 0),
                mem_mb=needs.mem_mb + 1024,
                hints=needs.hints | {"shards": sources},
            )
        if recipe.spec.algorithm == UNIGRAM:
            size = sum(shard.text_bytes for shard in self.shards)
            needs = replace(needs, threads=Needs.of_text(size, 0).threads)
        settings = {"learning": recipe.learning.to_json(), "parts": parts, **more}
        inputs = {"counts": [job.file("counts.parquet") for job in counts], **start}
        return self._entry.add(
            "learn", settings | (regex_identity(recipe.pipeline) if read else {}), inputs, needs
        )

    def _per_shard(self, stage: str, settings: Settings, shards: list[Shard]) -> list[Job]:
        recipe = self._largest
        return [
            self._entry.add(
                stage,
                {**settings, **shard.contents},
                needs=Needs.of_shard(shard, self._spec.memory_mb, budget=vars(recipe.budget)),
            )
            for shard in shards
        ]

    def _count(self, recipe: Recipe, shards: list[Shard]) -> Job:
        pipeline = recipe.counting_pipeline
        settings = {"pipeline": pipeline.to_json(), **regex_identity(pipeline), **recipe.sampling}
        inputs = {"shards": _files(self._per_shard("count", settings, shards), "counts.parquet")}
        return self._entry.add(
            "combine",
            settings,
            inputs,
            self._for_whole_corpus(),
        )

    def _count_all(self, recipe: Recipe) -> Job:
        """The counts of all that the training reads, without weights."""
        if not (recipe.sampling["sample_bytes"] and len(self.parts) > 1):
            return self._count(recipe, self.shards)
        parts = [self._count(recipe, shards) for shards in self.parts.values()]  # Each has a draw.
        settings, inputs = (
            {**parts[0].settings, "sample_bytes": 0},
            {"shards": _files(parts, "counts.parquet")},
        )
        return self._entry.add("combine", settings, inputs, self._for_whole_corpus())

    def _census(self, layout: Layout) -> list[Job]:
        specials = self._largest.pipeline.for_counting().specials
        return self._per_shard(
            "census", {"tokens": layout.audited, "specials": specials}, self.shards
        )

    def _lock_layout(self, layout: Layout) -> Job:
        census = _files(self._census(layout), "census.json") if layout.prunes else []
        inputs: dict[str, Any] = {"census": census, **self._start}
        return self._entry.add("lock_layout", {"layout": layout.to_json()}, inputs)

    def _for_whole_corpus(self) -> Needs:
        recipe, size = self._largest, sum(shard.text_bytes for shard in self.shards)
        return Needs(
            mem_mb=min(512 + ((30 * size) >> 20), self._spec.memory_mb + 256),
            minutes=10 + (size >> 30),
            hints={"budget": vars(recipe.budget)},
        )

    def _finish(self, result: str) -> Model:
        """Plan one size's `learn`, `finish` and `export` jobs.

        Other jobs read the output of `finish`, which holds only what decides a text's IDs.
        """
        recipe = self.recipes[result]
        shared = self._largest if recipe.is_prefix_of_larger else recipe
        learned = self._learn(shared, {}, self._start)
        settings = {
            "size": recipe.spec.vocab_size,
            "specials": recipe.new_specials,
            "balance": recipe.spec.balance,
        }
        needs = Needs(512 + (recipe.size >> 8))
        finished = self._entry.add("finish", settings, {"learned": learned.folder}, needs)
        export = self._export(result, finished, needs).folder
        lineage = Lineage(result, [])
        corpus = [*self.shards, *(self.base.corpus if self.base else ())]
        return Model(
            finished.folder, recipe.outline, self._may_have, lineage, export=export, corpus=corpus
        )

    def _export(self, result: str, finished: Job, needs: Needs) -> Job:
        plan, recipe, folder = self._entry.plan, self.recipes[result], f"tokenizers/{result}"
        settings = {
            "settings": recipe.recorded(self.base.commit if self.base else None),
            "corpus": self._corpus,
            "kept": recipe.pipeline.kept,
            "base_kept": self.base and self.base.outline.pipeline.kept,
            "lineage": self.base and self.base.lineage,
            "version": VERSION,
        }
        inputs = {"finished": finished.folder, **self._start}
        if self.base and self.base.export:
            inputs["base_export"] = self.base.export
        if any(shard.may_skip for shard in self.shards):
            inputs["counts"] = self._counts[result].file("counts.parquet")  # It lists the skips.
        job = self._entry.add("export", settings, inputs, needs)
        links, optional = {name: job.file(name) for name in _EXPORTS}, {}
        if recipe.pipeline.model.spelling == MARKED:
            optional["tokenizer.model"] = job.file("tokenizer.model")
        if not (recipe.pipeline.needs_sentencepiece or recipe.pipeline.split.why_unshared):
            links["tokenizer.json"] = job.file("tokenizer.json")
        # With any of these settings, only the export can tell whether tiktoken would be exact.
        split = recipe.pipeline.split
        is_unsure = (
            recipe.layout or recipe.base or recipe.spec.normalize or split.regex or split.earlier
        )
        followers = {"id_map.parquet": job.file("id_map.parquet")} if self.base else {}
        if recipe.algorithm == BPE:
            may_lack = is_unsure and not (plan.store.root / job.file(_TIKTOKEN)).exists()
            (optional if may_lack else followers)[_TIKTOKEN] = job.file(_TIKTOKEN)
        plan.publish(Publication(folder, links | followers, optional=optional), [job.folder])
        plan.publish_each(folder, self._counts[result], "counts.parquet")
        if "layout" in inputs:
            plan.publish(Publication(folder, {"layout.lock.yaml": inputs["layout"]}))
        return job

    def _may_have(self, token: str) -> bool:
        """Whether the tokenizer might have this token.

        A word with punctuation around it, such as `<eos>`, can be learned only if the split keeps
        it whole.
        """
        if not any(map(str.isalnum, token)) or (self.base and self.base.may_have(token)):
            return True
        match = self._largest.pipeline.split.compiled().search(token)
        return not match or match.span() == (0, len(token))


def _files(jobs: list[Job], name: str) -> list[str]:
    """The file `name` of each job, sorted by key, so that shard and job names cannot matter."""
    return sorted((job.file(name) for job in jobs), key=without_name)
