"""The jobs of the `tokenizers` section."""

from collections.abc import Mapping
from pathlib import Path

from bpestage.corpus.paths import as_list
from bpestage.errors import InputError, naming
from bpestage.plan.builder import Plan
from bpestage.plan.evaluation import Evaluation
from bpestage.plan.models import Model, import_model
from bpestage.plan.names import check_name
from bpestage.plan.training import Entry, Training, sizes_of


class Tokenizers:
    """Plans each entry once, when it is first needed, since entries refer to each other."""

    def __init__(self, plan: Plan, entries: Mapping[str, Entry]) -> None:
        self._plan, self._entries = plan, entries
        self._trainings: dict[str, Training | None] = {}
        self._entry_of: dict[str, str] = {}
        for name, entry in entries.items():
            for result in sizes_of(check_name(name, "tokenizers"), entry):
                if self._entry_of.setdefault(result, name) != name:
                    raise InputError(
                        f"tokenizers.{name}: {self._entry_of[result]!r} also makes {result!r}"
                    )

    def __contains__(self, name: str) -> bool:
        return name in self._entry_of or name in self._entries

    def plan_all(self) -> None:
        for name, entry in self._entries.items():
            training = self._training(name)
            with naming(f"tokenizers.{name}"):
                compared = {
                    other: self.model(other).table for other in as_list(entry.get("compare"))
                }
                evaluation = Evaluation(self._plan, entry, training.shards, compared)
            for result, recipe in training.recipes.items():
                plain = training.plain(recipe)
                audit = training.audit(result, plain)
                evaluation.plan(result, training.models[result].table, plain, audit)

    def model(self, reference: str) -> Model:
        """By an entry's name, or else by path."""
        if reference in self._entry_of:
            return self._training(self._entry_of[reference]).models[reference]
        if reference in self._entries:
            choices = ", ".join(sizes_of(reference, self._entries[reference]))
            raise InputError(f"{reference!r} has several sizes; name one of {choices}")
        return import_model(self._plan, Path(reference).expanduser())

    def _training(self, name: str) -> Training:
        if name not in self._trainings:
            self._trainings[name] = None
            entry = self._entries[name]
            with naming(f"tokenizers.{name}"):
                base = self.model(entry["extend"]) if "extend" in entry else None
                self._trainings[name] = Training(self._plan, name, entry, base)
        training = self._trainings[name]
        if training is None:
            raise InputError(f"`extend` leads in a circle back to {name!r}")
        return training
