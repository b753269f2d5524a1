"""The beam search of the rule ensembles, against an exhaustive listing."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from apriori_numba.data.table import Table
from apriori_numba.subgroups.beam_search import BeamSearch
from apriori_numba.subgroups.conditions import derive_conditions, match_conjunctions


@pytest.mark.parametrize("seed", range(6))
def test_candidates_include_best_conjunction_if_beam_holds_all_parents(seed, batching):
    rng, row_count, output_count = np.random.default_rng(seed), 150, 1 + seed % 3
    frame = pd.DataFrame({name: rng.choice(["a", "b", None], row_count) for name in "uvw"})
    table = Table.from_frame(frame.assign(x=rng.choice([0, 1, np.nan], row_count)))
    encoded = derive_conditions(table, 10)
    assert len(encoded.conditions) == 8
    gradients = rng.normal(size=(output_count, row_count))
    curvatures = rng.uniform(size=gradients.shape)

    conjunctions = [each for length in (1, 2) for each in combinations(range(8), length)]
    masks = match_conjunctions(table, [[encoded.conditions[i] for i in c] for c in conjunctions])
    inside, outside = curvatures @ masks, curvatures @ ~masks
    gains = ((gradients @ masks) ** 2 / (inside * outside / (inside + outside) + 2)).sum(axis=0)

    candidates = BeamSearch(encoded, 2).find_candidates(np.vstack([gradients, curvatures]), 2)
    best_pairs = [conjunctions[8 + index] for index in np.argsort(-gains[8:])[:8]]
    assert candidates == conjunctions[:8] + sorted(best_pairs)
