import json

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from spitsim.scenario import load_scenario
from spitsim.studies import fleet, labels
from spitsim.studies.filters import FILTERS
from tests.rig.service import spitguard


@pytest.mark.parametrize("name", FILTERS)
def test_each_filter_learns_a_telling_term_from_earlier_blocks_alone(name):
    rng = np.random.default_rng(0)
    spam = rng.random(400) < 0.3
    documents = csr_matrix(np.column_stack([spam, ~spam, np.eye(8)[rng.integers(8, size=400)]]))
    said = labels.flags(FILTERS[name], documents, spam, np.arange(0, 400, 2))
    assert not any(said[: labels.BLOCK])
    assert np.mean(said[labels.BLOCK :] == spam[labels.BLOCK :]) > 0.95


def test_sites_that_share_do_better():
    scenario = load_scenario("fleet", {"calls": 400})
    assert fleet.regret(scenario, 5, True, 1) < 0.7 * fleet.regret(scenario, 5, False, 1)


@pytest.mark.parametrize(
    ("name", "calls", "rows"),
    [("campaigns", 4000, 11), ("drift", 300, 12), ("labels", 300, 26), ("fleet", 10, 4)],
)
def test_each_study_gives_its_tables(name, calls, rows):
    tables = json.loads(
        spitguard("study", name, "--calls", calls, "--seeds", 1, "--jobs", 1, "--json").stdout
    )
    assert sum(map(len, tables.values())) == rows
