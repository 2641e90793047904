import random

import numpy as np
import pytest

from bpestage.datasets.packing import rows_by_best_fit
from tests import literal


@pytest.mark.parametrize("seed", range(40))
def test_best_fit_is_its_literal_twin(seed):
    rng = random.Random(seed)
    row_length = rng.choice([1, 2, 63, 64, 65, 128, 700])
    lengths = [rng.randint(1, -(-row_length // rng.choice([1, 2, 9]))) for _ in range(80)]
    rows = rows_by_best_fit(np.array(lengths), row_length)
    found = [np.flatnonzero(rows == row).tolist() for row in range(rows.max() + 1)]
    assert found == list(map(sorted, literal.best_fit(lengths, row_length)))
