"""Comparisons of groups, through the public call. All data are simulated."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from joblib import parallel_config
from scipy.signal import lfilter
from scipy.spatial.distance import squareform

import mgrgcnn as mg
from mgrgcnn.connectivity import permutation


def compare(table, n_sweeps=24, **settings):
    model = mg.BDMCMC(n_sweeps=n_sweeps, n_chains=1, n_draws=n_sweeps // 4)
    return mg.compare_networks(
        table, **dict(model=model, n_permutations=199, n_jobs=1, progress=False) | settings
    )


def sample(K, n, rng):
    return rng.multivariate_normal(np.zeros(len(K)), np.linalg.inv(K), n)


def network(p, rng):
    return mg.datasets.make_network(
        "random", p, n_edges=3 * p // 2, strength=0.3, random_state=rng
    ).precision.to_numpy()


def as_table(*groups, **columns):
    labels = np.repeat(list("abcd"[: len(groups)]), list(map(len, groups)))
    return pd.DataFrame(np.vstack(groups)).add_prefix("x").assign(group=labels, **columns)


def null_table(design, rng):
    K = network(8, rng)
    a, b = sample(K, 150, rng), sample(K, 50, rng)
    if design == "skew":
        return as_table(a, 5 + np.exp(b))
    if design == "missing":
        return as_table(a, np.where(rng.random(b.shape) < 0.3, np.nan, b))
    if design == "site":
        noisy = rng.random(200) < np.repeat([0.15, 0.85], [150, 50])
        return as_table(
            *np.split(np.r_[a, b] + noisy[:, None] * rng.normal(1, 1, (200, 8)), [150]), site=1 * noisy
        )
    if design == "items":
        age = rng.normal(np.repeat([0, 1], [150, 50]))
        return as_table(*np.split(1 * (np.r_[a, b] + age[:, None] > np.linspace(0, 3, 8)), [150]), age=age)
    if design == "paired":
        return as_table(a[:50] + a[50:100], a[:50] + b, id=np.tile(range(50), 2))
    series = lfilter([1], [1, -0.7], sample(K, 900, rng).reshape(30, 30, 8), axis=1)
    series = (series @ (np.eye(8) + rng.normal(0, 0.1, (30, 8, 8)))).reshape(-1, 8)
    return as_table(series[:540], series[540:], id=np.arange(900) // 30)


def test_false_alarms_stay_near_their_level():
    designs = ["skew", "missing", "site", "items", "paired", "series"]
    found = pd.DataFrame(
        {
            name: [compare(null_table(name, np.random.default_rng(k)), 12).p_value for k in range(20)]
            for name in designs
        }
    )
    assert (found <= 0.05).mean(axis=None) <= 0.09 and (found.mean() > 0.33).all()


def weakened(K, share, rng):
    edges = squareform(K, checks=False)
    edges[rng.choice(np.flatnonzero(edges), round(share * np.count_nonzero(edges)), replace=False)] = 0
    damaged = squareform(edges) + np.diag(K.diagonal())
    return damaged + np.eye(len(K)) * max(np.linalg.eigvalsh(K)[0] - np.linalg.eigvalsh(damaged)[0], 0)


def test_the_loss_of_a_quarter_of_the_edges_is_found():
    found = []
    for rng in map(np.random.default_rng, range(10)):
        K = mg.datasets.make_network("random", 30, n_edges=60, random_state=rng).precision.to_numpy()
        found.append(
            compare(as_table(sample(K, 269, rng), sample(weakened(K, 0.25, rng), 85, rng))).p_value <= 0.05
        )
    assert np.mean(found) >= 0.8


def with_edge(rho):
    """A path of six nodes, whose first edge has this partial correlation."""
    K = np.eye(6) - 0.3 * (np.eye(6, k=1) + np.eye(6, k=-1))
    K[0, 1] = K[1, 0] = -rho
    return K


def only_the_first_edge(groups, difference):
    edges = groups.edge_differences()
    assert groups.p_value <= 0.02 and edges[["source", "target"]].to_numpy().tolist() == [["x0", "x1"]]
    assert edges["difference"][0] == pytest.approx(difference, rel=0.3)


def test_every_family_places_a_lost_edge_with_one_sign():
    rng = np.random.default_rng(0)
    table = as_table(sample(with_edge(0.4), 1800, rng), sample(with_edge(0), 1200, rng))
    groups = compare(table, 400, blocks=list("llmmnn"))
    only_the_first_edge(groups, -0.4)
    assert set(groups.node_differences()["variable"]) == {"x0", "x1"}
    assert groups.block_differences()[["block_a", "block_b"]].to_numpy().tolist() == [["l", "l"]]
    assert groups.components()["difference"][0] == groups.edge_differences()["difference"][0]
    strength = groups.summary().set_index("statistic").loc["strength"]
    assert strength["value_a"] == pytest.approx(1.6, abs=0.15) and strength["value_b"] == pytest.approx(
        1.2, abs=0.15
    )
    shown = groups.statistics().query("statistic == 'strength'")["mean"]
    assert shown.diff().iloc[1] == pytest.approx(strength["difference"], abs=1e-4)
    assert groups.block_summary().groupby("group")["strength"].sum().diff()["b"] == pytest.approx(
        strength["difference"], abs=0.05
    )
    edge = groups.edge_posteriors().iloc[0]
    assert edge["only_a"] > 0.25 and edge["only_b"] == 0 and edge["low"] < -0.4 < edge["high"] < -0.2
    assert (
        groups.plot_matrix("a", against="b").images[0].get_array().max()
        == -groups.edge_differences()["difference"][0]
    )
    assert groups.verdict().startswith("The networks differ (p = ") and "1 edge" in groups.verdict()


def test_no_finding_without_the_overall_one():
    groups = compare(null_table("skew", np.random.default_rng(1)))
    assert groups.p_value > 0.05 and "no more than chance" in groups.verdict()
    assert all(
        table["p_value"].min() >= groups.p_value for table in vars(groups.findings).values() if len(table)
    )
    assert not groups.plot_differences().collections[0].get_segments()


def test_a_trend_along_a_number_and_along_ordered_groups():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 80, 900)
    table = as_table(np.vstack([sample(with_edge((years - 50) / 80), 1, rng) for years in age])).assign(
        group=age
    )
    only_the_first_edge(compare(table), 1 / 80)
    table["group"] = pd.cut(age, [20, 40, 60, 80], labels=["young", "middle", "old"])
    only_the_first_edge(compare(table, contrast="trend"), 20 / 80)


def test_a_difference_of_differences_within_subjects():
    rng, contrast = np.random.default_rng(0), {"a": 1, "b": -1, "c": -1, "d": 1}
    ids = np.r_[np.tile(range(500), 2), np.tile(range(500, 1000), 2)]
    both, one = (
        as_table(*(sample(with_edge(r), 500, rng) for r in rhos), id=ids, age=ids % 37)
        for rhos in ([0, 0.3, 0, 0.3], [0, 0, 0, 0.4])
    )
    assert compare(both, contrast=contrast).p_value > 0.05 >= compare(both).p_value
    only_the_first_edge(groups := compare(one, contrast=contrast), 0.4)
    assert groups.settings["shuffled"] == "within subjects" and groups.sizes["d"] == 500


def test_series_and_ordinal_items_have_power():
    rng = np.random.default_rng(0)
    series = [lfilter([1], [1, -0.6], sample(with_edge(rho), 900, rng), axis=0) for rho in (0.4, 0)]
    only_the_first_edge(compare(as_table(*series, id=np.arange(1800) // 60)), -0.4)
    items = [np.digitize(sample(with_edge(rho), 900, rng), [0, 0.7, 1.5]) for rho in (0.5, 0)]
    assert compare(as_table(*items), 100).edge_differences()[["source", "target"]].iloc[0].tolist() == [
        "x0",
        "x1",
    ]


def test_an_item_that_one_group_never_has():
    table = null_table("items", np.random.default_rng(0)).assign(x7=lambda t: 1 * (t.index < 4))
    assert compare(table).p_value > 0.05


@pytest.fixture
def table():
    return mg.datasets.make_brain_study(6, sizes={"a": 60, "=b/..": 45, "c": 40}).table


def test_covariates_and_ids_are_no_nodes(table):
    groups = compare(table.assign(eTIV=table["age"] ** 3 % 7, site=table.index % 2, record_no=table["id"]))
    assert groups.variables.equals(table.columns[6:]) and groups.settings["covariates"] == [
        "age",
        "sex",
        "site",
        "eTIV",
    ]
    assert "18 nodes: " in str(groups) and "Neither nodes nor adjusted for: education, record_no." in str(
        groups
    )


def test_covariates_and_group_means_change_nothing(table):
    shifted = table.copy()
    shifted.iloc[:, 6:] += (3 * table["age"] + 50 * (table["group"] == "c")).to_numpy()[:, None]
    pd.testing.assert_frame_equal(compare(table).summary(), compare(shifted).summary(), atol=1e-4)


def test_exports_gaps_and_parallel_runs(table, tmp_path, monkeypatch):
    table.iloc[::7, 6], table.loc[0, "age"] = np.nan, np.nan
    settings = {"model": mg.BDMCMC("copula", n_sweeps=30), "joint": False}
    with pytest.warns(UserWarning, match="1 rows are left out"):
        groups = compare(table, **settings)
    assert groups.sizes == {"a": 59, "=b/..": 45, "c": 40} and len(groups.summary()) == 24
    monkeypatch.setattr(permutation, "CELLS_PER_TASK", 10_000)
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **loopback)
    with cluster, Client(cluster), parallel_config(backend="dask"):
        shared = compare(table[1:], n_jobs=2, **settings)
    for name, found in vars(groups.findings).items():
        pd.testing.assert_frame_equal(found, getattr(shared.findings, name), atol=1e-4)
    assert all(path.parent == tmp_path for path in groups.export(tmp_path))
    edges = pd.read_csv(tmp_path / "edges.csv")
    assert set(edges["group"]) == {"a", "'=b/..", "c"}
    assert nx.read_graphml(tmp_path / "network_1_a.graphml").number_of_edges() == (edges["group"] == "a").sum()


def test_bad_input_names_its_cause(table):
    for bad, settings, message in [
        (table.assign(group="a"), {}, "from 2 to 10 groups"),
        (table[:108], {}, "Too few subjects"),
        (table.assign(flat=table["age"].mask(table["group"] == "c", 1)), {}, "group 'c'.*'flat': constant"),
        (table.assign(id=1), {}, "Too few subjects"),
        (table.assign(site=table["group"]), {}, "can't be told apart from the covariates"),
        (table, {"contrast": {"a": 1, "c": 1}}, "sum to zero"),
        (table, {"contrast": {"a": 1, "z": -1}}, "Each group in contrast"),
        (table, {"covariates": ["height"]}, "absent.*'height'"),
        (table, {"variables": ["age", "education"], "covariates": ["age"]}, "'age' can be only one"),
    ]:
        with pytest.raises(ValueError, match=message):
            mg.compare_networks(bad, **settings)


def test_groups_with_long_numeric_codes_stay_apart_and_warnings_show_in_a_notebook(table):
    with pytest.warns(UserWarning, match="no p-value can reach"):
        groups = compare(table.assign(group=pd.factorize(table["group"])[0] + 10_000_001.0), n_permutations=2)
    assert groups.sizes == {"10000001": 60, "10000002": 45, "10000003": 40}
    assert "no p-value can reach" in groups._repr_html_()


def test_a_small_group_far_from_the_pooled_network_gets_its_true_loss_of_strength():
    study = mg.datasets.make_brain_study(
        30, sizes={"controls": 3000, "patients": 400}, losses={"patients": 0.8}
    )
    groups = compare(study.table, n_sweeps=60, covariates=["age", "sex", "education", "site"])
    true = np.diff([rho.abs().sum(axis=None) / 2 for rho in study.partial_correlations.values()])[0]
    strength = groups.summary().set_index("statistic").loc["strength"]
    assert strength["p_value"] <= 0.05 and strength["difference"] == pytest.approx(true, rel=0.2)
    by_group = groups.statistics().query("statistic == 'strength'")["mean"]
    assert np.diff(by_group)[0] == pytest.approx(strength["difference"], rel=0.05)
    assert groups.findings.nodes["difference"].sum() / 2 == pytest.approx(strength["difference"], rel=0.05)


def test_a_weaker_network_keeps_its_shape_and_another_shape_is_found():
    rng = np.random.default_rng(0)
    ring = nx.to_numpy_array(nx.watts_strogatz_graph(16, 4, 0))
    hexagon = nx.to_numpy_array(nx.circulant_graph(16, [1, 5]))  # as many edges, and no triangle

    def against_the_ring(weights):
        return compare(as_table(*(sample(np.eye(16) - w, 600, rng) for w in (0.2 * ring, weights))), 40)

    for _ in range(3):
        weaker = against_the_ring(0.12 * ring)
        assert weaker.summary().query("p_value <= 0.05")["statistic"].tolist() == ["strength"]
    shown = weaker.statistics().query("statistic == 'clustering'")
    assert (shown["low"] < 0.5).all() and (shown["high"] > 0.5).all()
    edges = weaker.block_summary().set_index("group")["edges"]
    assert edges["b"] == pytest.approx(edges["a"], rel=0.2)
    changed = against_the_ring(0.2 * hexagon).summary().set_index("statistic")
    assert changed.loc["clustering", "p_value"] <= 0.05 < changed.loc["strength", "p_value"]
    assert changed.loc["clustering", "difference"] < 0


def test_people_are_the_units_of_an_interval():
    missed = []
    for rng in map(np.random.default_rng, range(8)):
        people = [
            sample(with_edge(0.3), 100, rng) @ (np.eye(6) + rng.normal(0, 0.15, (6, 6))) for _ in range(40)
        ]
        groups = compare(as_table(np.vstack(people[:20]), np.vstack(people[20:]), id=np.arange(4000) // 100))
        missed += groups.edge_posteriors(0).eval("low > 0 or high < 0").tolist()
    assert 0.01 < np.mean(missed) < 0.11 and "networks within people" in str(groups)


@pytest.mark.parametrize("n_visits", [4, 20])
def test_groups_that_differ_between_people_and_not_within_them(n_visits):
    rng = np.random.default_rng(0)
    levels = [3 * sample(with_edge(rho), 200, rng).repeat(n_visits, axis=0) for rho in (0.6, 0)]
    rows = [level + sample(with_edge(-0.3), len(level), rng) for level in levels]
    table = as_table(*rows, id=np.arange(400 * n_visits) // n_visits)
    within, between = compare(table), compare(table, between=True)
    assert within.p_value > 0.05 and within.networks["a"].partial_correlations_.iloc[0, 1] < -0.2
    only_the_first_edge(between, -0.6)
    assert "between people" in between.methods() and "within people" in within.networks["b"].rows_


def test_ids_that_start_again_are_no_pairs():
    rng = np.random.default_rng(0)
    table = null_table("skew", rng).assign(id=np.r_[:150, :50], age=rng.normal(70, 8, 200))
    with pytest.warns(UserWarning, match="taken for different people"):
        assert compare(table).settings["shuffled"] == "of subjects"
    by_site = table.sample(frac=1, random_state=0).assign(id=np.arange(200) % 100, site=np.arange(200) // 100)
    with pytest.warns(UserWarning, match="taken for different people"):
        assert compare(by_site).sizes == {"a": 150, "b": 50}
    assert compare(null_table("paired", rng)).settings["shuffled"] == "within subjects"


@pytest.mark.filterwarnings("error")
def test_a_default_comparison_ends_when_every_chain_agrees_and_groups_share_a_layout():
    rng = np.random.default_rng(0)
    groups = compare(as_table(sample(with_edge(0.4), 300, rng), sample(with_edge(0), 200, rng)), model=None)
    assert groups.convergence()["chains agree"].all()
    a, b = ({text.get_text(): text.get_position() for text in ax.texts} for ax in groups.plot_graphs())
    assert a == b == {text.get_text(): text.get_position() for text in groups.networks["b"].plot_graph().texts}


def test_a_run_that_is_cut_short_says_which_chains_disagree():
    with pytest.warns(UserWarning, match="max_sweeps") as caught:
        compare(null_table("skew", np.random.default_rng(0)), model=mg.BDMCMC(max_sweeps=4))
    assert ["pooled" in str(warning.message) for warning in caught] == [False, True]
