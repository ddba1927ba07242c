import networkx as nx
import numpy as np
import pandas as pd
import pytest

import mgrgcnn as mg
from mgrgcnn.connectivity.permutation import permutation_test


def test_group_size_doesnt_pass_for_disease():
    """The networks of 120 and 30 subjects differ plainly, and the test still keeps its level."""
    p_values, gaps = [], []
    for seed in range(20):
        data = mg.datasets.make_network("random", 10, 150, n_edges=15, strength=0.25, random_state=seed).data
        p_values.append(
            permutation_test(mg.BDMCMC(), data[:120], data[120:], 9, seed, n_jobs=1).statistics["p_unadjusted"][
                "density"
            ]
        )
        gaps.append(
            np.diff(
                [mg.BDMCMC(n_sweeps=50, random_state=0).fit(x).sizes_.mean() for x in (data[120:], data[:120])]
            )
        )
    assert np.mean(gaps) > 2 and np.mean(np.array(p_values) <= 0.1) <= 0.25 and np.mean(p_values) > 0.35


def test_the_loss_of_most_edges_is_found():
    truth = mg.datasets.make_network("random", 30, 269, n_edges=60)
    few = np.triu(truth.graph) & (np.random.default_rng(0).random((30, 30)) < 0.25)
    test = permutation_test(
        mg.BDMCMC(), truth.data, mg.datasets.make_network(few | few.T, n_subjects=85).data, 39, 0, n_jobs=1
    )
    assert (
        test.statistics.loc["density", "p_value"] <= 0.05 and test.statistics.loc["density", "difference"] < 0
    )


@pytest.fixture
def table():
    return mg.datasets.make_brain_study(6, sizes={"a": 60, "=b/..": 45, "c": 40}).table


def compare(table, **settings):
    usual = dict(model=mg.BDMCMC(n_sweeps=60), n_permutations=2, n_jobs=1, progress=False)
    with pytest.warns(UserWarning) as caught:
        groups = mg.compare_networks(table, variables=table.columns[6:12], **usual | settings)
    assert "no p-value can reach" in " ".join(str(warning.message) for warning in caught)
    return groups


def test_covariates_and_group_means_change_nothing(table):
    shifted = table.copy()
    shifted.iloc[:, 6:] += (3 * table["age"] + 50 * (table["group"] == "c")).to_numpy()[:, None]
    pd.testing.assert_frame_equal(compare(table).summary(), compare(shifted).summary(), atol=1e-4)


def test_exports_gaps_and_parallel_runs(table, tmp_path):
    table.iloc[::7, 6], table.loc[0, "age"] = np.nan, np.nan
    groups = compare(table, model=mg.BDMCMC("copula", n_sweeps=60))
    assert groups.sizes == {"a": 59, "=b/..": 45, "c": 40} and len(groups.summary()) == 21
    assert groups.summary().equals(compare(table, model=mg.BDMCMC("copula", n_sweeps=60), n_jobs=2).summary())
    assert all(path.parent == tmp_path for path in groups.export(tmp_path))
    edges = pd.read_csv(tmp_path / "edges.csv")
    assert set(edges["group"]) == {"a", "'=b/..", "c"}
    assert nx.read_graphml(tmp_path / "network_1_a.graphml").number_of_edges() == (edges["group"] == "a").sum()


def test_bad_input_names_its_cause(table):
    for bad, settings, message in [
        (table.assign(group="a"), {}, "from 2 to 10 groups"),
        (table[:108], {}, "Too few subjects"),
        (table.assign(flat=table["age"].mask(table["group"] == "c", 1)), {}, "group 'c'.*'flat': constant"),
        (table.assign(id=1), {}, "repeat a subject"),
        (table.assign(record_no=table["id"]), {}, "an id among"),
        (table, {"covariates": ["height"]}, "absent.*'height'"),
        (table, {"variables": ["age", "education"], "covariates": ["age"]}, "'age' can be only one"),
    ]:
        with pytest.raises(ValueError, match=message):
            mg.compare_networks(bad, **settings)


def test_groups_with_long_numeric_codes_stay_apart_and_warnings_show_in_a_notebook(table):
    groups = compare(table.assign(group=pd.factorize(table["group"])[0] + 10_000_001.0))
    assert groups.sizes == {"10000001": 60, "10000002": 45, "10000003": 40}
    assert "no p-value can reach" in groups._repr_html_()
