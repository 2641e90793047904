"""The jobs of the `tokenizers` section."""

from collections.abc import Mapping
from pathlib import Path

from bpestage.core.errors import InputError, naming
from bpestage.tokenizer.exchange import hub
from bpestage.tokenizer.exchange.reference import Reference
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
        self._entries = {name: TokenizerEntry(**keys) for name, keys in entries.items()}
        self._trainings: dict[str, Training] = {}
        self._started: set[str] = set()
        # The entry that makes each result, by the result's name.
        self.entry_of: dict[str, str] = {}
        for name, entry in self._entries.items():
            for result in entry.results(check_name(name, "tokenizers")):
                if self.entry_of.setdefault(result, name) != name:
                    raise InputError(
                        f"tokenizers.{name}: {self.entry_of[result]!r} also makes {result!r}"
                    )

    def plan_entry(self, name: str) -> list[str]:
        """Plan an entry with its evaluation, and return the names of its results."""
        spec, training = self._entries[name], self._training(name)
        entry = EntryPlan(self._plan, f"tokenizers/{name}")
        with naming(f"tokenizers.{name}"):
            references = map(Reference.named, spec.compare)
            compared = [self._compared(other, self.model(other, entry)) for other in references]
            base = training.base and self._compared(Reference.named(spec.extend), training.base)
            evaluation = Evaluation(entry, spec, training.parts, training.holdout, compared, base)
        for result, recipe in training.recipes.items():
            plain = training.plain(recipe)
            audit = training.audit(result, plain)
            evaluation.plan(result, training.models[result].folder, None if base else plain, audit)
        return list(training.recipes)

    def result_named(self, reference: str) -> str | None:
        """The result that a reference means, or None if it is not one of this config's.

        A reference may be the result's name, or the path of its folder or of its tokenizer.json.
        """
        if reference in self.entry_of:
            return reference
        if reference in self._entries:
            choices = ", ".join(self._entries[reference].results(reference))
            raise InputError(f"{reference!r} has several sizes; name one of {choices}")
        match place_in_results(str(Path(reference).expanduser()), self._plan.store):
            case ("tokenizers", name) | ("tokenizers", name, "tokenizer.json"):
                return name if name in self.entry_of else None
        return None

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
            return self._training(self.entry_of[result]).models[result]
        if not reference.path.startswith(hub.PREFIX):
            self._plan.require(reference.path)
        return import_model(user, reference.as_base(extension.split) if extension else reference)

    def _compared(self, reference: Reference, model: Model) -> Compared:
        return Compared(self.result_named(reference.path) or reference.path, model.folder)

    def _training(self, name: str) -> Training:
        if name in self._started:
            raise InputError(f"`extend` leads in a circle back to {name!r}")
        if name not in self._trainings:
            spec, entry = self._entries[name], EntryPlan(self._plan, f"tokenizers/{name}")
            self._started.add(name)
            try:
                with naming(f"tokenizers.{name}"):
                    base = None
                    if spec.extend:
                        base = self.model(Reference.named(spec.extend), entry, spec)
                    self._trainings[name] = Training(entry, spec, base)
            finally:
                self._started.remove(name)
        return self._trainings[name]
