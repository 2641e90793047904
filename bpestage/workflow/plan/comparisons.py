"""The jobs of the `comparisons` section."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from bpestage.core.errors import InputError, excerpt, naming
from bpestage.exchange.names import column_names
from bpestage.exchange.reference import Reference
from bpestage.workflow.plan.builder import EntryPlan
from bpestage.workflow.plan.config import ComparisonEntry
from bpestage.workflow.plan.evaluation import SampledText, named_texts
from bpestage.workflow.plan.language_models import plan_language_models
from bpestage.workflow.plan.models import Model
from bpestage.workflow.plan.shards import identities
from bpestage.workflow.plan.tokenizers import Tokenizers


def plan_comparison(entry: EntryPlan, spec: ComparisonEntry, tokenizers: Tokenizers) -> None:
    plan, holdout = entry.plan, {}
    for name, paths in named_texts(spec.holdout).items():
        with naming(f"holdout.{name}" if name else "holdout"):
            holdout[name] = plan.corpus(paths, spec.reading, spec.shard_bytes, None).shards
    if not holdout:
        raise InputError("holdout: there is no text to measure on")
    held_out = identities(holdout)
    candidates = _candidates(entry, spec, tokenizers)
    _check_unseen(candidates, held_out)
    trained_on = [shard for model in candidates.values() for shard in model.corpus]
    text = SampledText(entry, spec, holdout, trained_on)
    trials = plan_language_models(entry, spec, list(candidates.values()), text, held_out)
    inputs = {
        "candidates": [model.folder for model in candidates.values()],
        "samples": text.files,
        "trials": [job.file("trial.json") for job in trials],
    }
    needs = text.needs(len(candidates))
    ranked = entry.add("rank", {"names": list(candidates), **text.settings}, inputs, needs)
    report = entry.add(
        "report", {"name": entry.name}, {"metrics": ranked.file("metrics.json"), "audit": []}
    )
    plan.publish_each(entry.entry, ranked, "leaderboard.parquet", "metrics.json")
    plan.publish_each(entry.entry, report, "report.html")


def _candidates(
    entry: EntryPlan, spec: ComparisonEntry, tokenizers: Tokenizers
) -> dict[str, Model]:
    """The candidates by name. One that is named twice, as by its entry too, is taken once."""
    references: list[Reference] = []
    for reference in _expanded(spec, tokenizers):
        if reference not in references:
            references.append(reference)
    paths = [each.path for each in references]
    ours = [path for path in paths if path in tokenizers.entry_of]
    others = iter(column_names([path for path in paths if path not in ours], taken=ours))
    return {
        each.path if each.path in ours else next(others): tokenizers.model(each, entry)
        for each in references
    }


def _expanded(spec: ComparisonEntry, tokenizers: Tokenizers) -> Iterator[Reference]:
    for reference in map(Reference.named, spec.tokenizers):
        for path in tokenizers.results_named(reference.path) or [reference.path]:
            yield replace(reference, path=path)


def _check_unseen(candidates: Mapping[str, Model], held_out: frozenset[str]) -> None:
    """Refuse a holdout that a candidate is trained on, since it would flatter that candidate."""
    shards = {id(shard): (name, shard) for name, c in candidates.items() for shard in c.corpus}
    for name, shard in shards.values():
        seen = (s for s in shard.sources if s.size and s.identity in held_out)
        if source := next(seen, None):
            overlap = f"{source.path}, which the holdout has too"
        elif shard.has_archives and not held_out.issubset(shard.reading.held_out):
            overlap = "an archive, which may have the holdout's files in it"
        else:
            continue
        raise InputError(
            f"holdout: {excerpt(name)} is trained on {overlap};"
            " give its entry under `tokenizers` the same `holdout`, to leave such files out"
        )
