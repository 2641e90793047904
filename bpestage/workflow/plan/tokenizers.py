"""The jobs of the `tokenizers` section."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from bpestage.core.errors import InputError, naming
from bpestage.exchange import hub
from bpestage.exchange.reference import Reference
from bpestage.workflow.plan.builder import EntryPlan, Plan
from bpestage.workflow.plan.config import TokenizerEntry
from bpestage.workflow.plan.evaluation import Compared, Evaluation
from bpestage.workflow.plan.models import Model, import_model
from bpestage.workflow.plan.names import check_name, place_in_results
from bpestage.workflow.plan.training import Settings, Training


class Tokenizers:
    """Plans each entry once, when it is first needed, since entries refer to each other."""

    def __init__(self, plan: Plan, entries: Mapping[str, Settings]) -> None:
        self._plan = plan
        self._designs = {
            name: TokenizerEntry(**keys).designs(name) for name, keys in entries.items()
        }
        self._trainings: dict[tuple[str, str], Training] = {}  # By entry and design.
        self._started: set[tuple[str, str]] = set()
        # The entry and the design that make each result, by the result's name.
        self.entry_of: dict[str, str] = {}
        self._design_of: dict[str, str] = {}
        for name, designs in self._designs.items():
            for design, spec in designs.items():
                for result in spec.results(design):
                    if other := self.entry_of.get(check_name(result, "tokenizers")):
                        raise InputError(f"tokenizers.{name}: {other!r} also makes {result!r}")
                    self.entry_of[result], self._design_of[result] = name, design

    def plan_entry(self, name: str) -> list[str]:
        """Plan an entry with its evaluation, and return the names of its results."""
        for design in self._designs[name]:
            self._plan_design(name, design)
        return self._results_of(name)

    def results_named(self, reference: str) -> list[str]:
        """The results of this config that a reference means.

        A reference may be an entry's name, which means all of its results. It may also be one
        result's name, or the path of its folder or of its tokenizer.json.
        """
        if reference in self.entry_of:
            return [reference]
        if reference in self._designs:
            return self._results_of(reference)
        match place_in_results(str(Path(reference).expanduser()), self._plan.store):
            case ("tokenizers", name) | ("tokenizers", name, "tokenizer.json"):
                return [name] if name in self.entry_of else []
        return []

    def result_named(self, reference: str) -> str | None:
        """The one result that a reference means, or None if it is not one of this config's."""
        results = self.results_named(reference)
        if len(results) > 1:
            choices = ", ".join(results)
            raise InputError(f"{reference!r} makes several tokenizers; name one of {choices}")
        return results[0] if results else None

    def model(
        self, reference: Reference, user: EntryPlan, extension: TokenizerEntry | None = None
    ) -> Model:
        """Plan the tokenizer that a reference names: train it if it is an entry, or else import it.

        `extension` is the entry that extends this tokenizer, if one does.
        """
        if result := self.result_named(reference.path):
            if not reference.is_plain:
                raise InputError(
                    f"{result!r} is an entry, whose own keys give its split and tokens"
                )
            return self._training(self.entry_of[result], self._design_of[result]).models[result]
        if not reference.path.startswith(hub.PREFIX):
            self._plan.require(reference.path)
        return import_model(user, reference.as_base(extension.split) if extension else reference)

    def _results_of(self, name: str) -> list[str]:
        return [result for result, entry in self.entry_of.items() if entry == name]

    def _plan_design(self, name: str, design: str) -> None:
        spec, training = self._designs[name][design], self._training(name, design)
        if not (training.shards or training.holdout):  # There is no text to report on.
            return
        entry = EntryPlan(self._plan, f"tokenizers/{name}")
        with _naming(name, design):
            references = map(Reference.named, spec.compare)
            compared = [self._compared(other, self.model(other, entry)) for other in references]
            base = training.base and self._compared(Reference.named(spec.extend), training.base)
            evaluation = Evaluation(entry, spec, training.parts, training.holdout, compared, base)
        for result, recipe in training.recipes.items():
            plain = training.plain(recipe)
            audit = training.audit(result, plain)
            evaluation.plan(result, training.models[result].folder, None if base else plain, audit)

    def _compared(self, reference: Reference, model: Model) -> Compared:
        name = self.result_named(reference.path) or reference.path
        return Compared(name, model.folder, model.corpus)

    def _training(self, name: str, design: str) -> Training:
        key = name, design
        if key in self._started:
            raise InputError(f"`extend` leads in a circle back to {design!r}")
        if key not in self._trainings:
            spec, entry = self._designs[name][design], EntryPlan(self._plan, f"tokenizers/{name}")
            self._started.add(key)
            try:
                with _naming(name, design):
                    base = None
                    if spec.extend:
                        base = self.model(Reference.named(spec.extend), entry, spec)
                    self._trainings[key] = Training(entry, design, spec, base)
            finally:
                self._started.remove(key)
        return self._trainings[key]


def _naming(name: str, design: str) -> AbstractContextManager[None]:
    return naming(f"tokenizers.{name}" + (f", for {design}" if design != name else ""))
