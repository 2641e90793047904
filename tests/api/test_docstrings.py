import doctest
import sys

import pytest

import bpestage
from tests.language_models import write_language_model

PUBLIC = [getattr(bpestage, name) for name in bpestage.__all__ if name != "__version__"]


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_each_public_name_has_examples_that_hold(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = bpestage.train(texts=["low lower"], vocab_size=259, special_tokens=["<e>"])
    write_language_model(tmp_path / "my-model", model)
    names = vars(sys.modules[public.__module__]) | {"model": model, public.__name__: public}
    runner = doctest.DocTestRunner()
    for examples in doctest.DocTestFinder().find(public, module=False, globs=names):
        runner.run(examples)
    assert runner.tries > 0 == runner.failures
