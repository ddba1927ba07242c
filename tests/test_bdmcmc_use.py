"""Awkward input, and the results as users meet them."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, lfilter, sosfiltfilt
from scipy.spatial.distance import pdist
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import mgrgcnn as mg
from mgrgcnn.bdmcmc import chains
from mgrgcnn.bdmcmc.posterior import Posterior

MODELS = [{}, {"likelihood": "copula"}, {"likelihood": "pseudo"}, {"precision_prior": "spike-slab"}]


@pytest.fixture
def truth():
    return mg.datasets.make_network("AR1", 6, 150)


def fit(X, **settings):
    return mg.BDMCMC(**{"random_state": 0, "progress": False, "n_sweeps": 200} | settings).fit(X)


@pytest.mark.parametrize("settings", MODELS)
def test_awkward_columns_run(settings):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(20, 30))).add_prefix("x")
    X = X.assign(
        twin=X["x0"] + 1e-9 * X["x1"],
        total=X["x2"] + X["x3"],
        zeros=X["x4"].clip(0.8) - 0.8,
        likert=rng.integers(1, 6, 20),
    )
    probabilities = fit(X, **settings).edge_probabilities_
    assert probabilities.equals(probabilities.T) and ((probabilities >= 0) & (probabilities <= 1)).all(
        axis=None
    )
    assert probabilities.loc["x0", "twin"] > 0.9


def test_the_coding_of_categories_doesnt_matter(truth):
    codes = (truth.data > 0).astype(int)
    words = codes.map(["no", "yes"].__getitem__).astype(pd.CategoricalDtype(["maybe", "no", "yes"]))
    results = [fit(table, likelihood="discrete").edge_probabilities_ for table in (codes, 3 * codes + 1, words)]
    assert results[0].equals(results[1]) and results[0].equals(results[2])
    assert (results[0] > 0.5).equals(truth.graph)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (0.1, "constant"),
        (np.nan, "empty"),
        (lambda X: X["x1"], "duplicates"),
        (["a", "b", "c"] * 50, "text"),
        (np.inf, "Infinite"),
    ],
)
def test_a_bad_column_is_named(truth, column, message):
    with pytest.raises(ValueError, match=f"'bad'.*{message}|{message}.*'bad'"):
        fit(truth.data.assign(bad=column))


@pytest.mark.parametrize(
    "settings",
    [
        {"likelihood": "poisson"},
        {"edge_prior": 1.5},
        {"edge_prior": np.ones((2, 2))},
        {"n_sweeps": 0},
        {"n_chains": 0},
        {"algorithm": "x"},
        {"ratio": "x"},
        {"prior_width": 0},
    ],
)
def test_a_bad_setting_is_named(truth, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        fit(truth.data, **settings)


@pytest.mark.parametrize("settings", MODELS)
def test_forced_and_banned_edges_hold_in_every_draw(truth, settings):
    prior = truth.graph * 0 + 0.2
    prior.loc["x0", "x1"] = prior.loc["x1", "x0"] = 0
    prior.loc["x0", "x5"] = prior.loc["x5", "x0"] = 1
    net = fit(truth.data, edge_prior=prior.iloc[::-1, ::-1], **settings)
    assert net.edge_probabilities_.loc["x0", ["x1", "x5"]].tolist() == [0, 1]
    assert all(graph[0, 5] and not graph[0, 1] for graph in net.graph_draws())
    assert net.bayes_factors_.loc["x0", ["x1", "x5"]].isna().all()


def test_summaries_agree_with_each_other_and_the_truth():
    truth = mg.datasets.make_network("lattice", 9, 3000, strength=0.3)
    net = fit(truth.data, n_sweeps=4000, n_draws=300, edge_prior=0.2)
    assert net.select(fdr=0.01).equals(truth.graph) and 100 < len(net.draws_) <= 300
    np.testing.assert_allclose(net.precision_, truth.precision, rtol=0.1, atol=0.08)
    np.testing.assert_allclose(
        np.mean(list(net.weight_draws()), axis=0) + np.eye(9), net.partial_correlations_, atol=1e-5
    )
    np.testing.assert_allclose(net.covariance_, np.linalg.inv(truth.precision), atol=0.05)
    assert net.to_networkx().number_of_edges() == len(net.edges()) == 12
    absent = net.edge_probabilities_.iloc[0, 8]
    assert net.bayes_factors_.iloc[0, 8] == pytest.approx(4 * absent / (1 - absent), rel=1e-5)


def test_an_empty_graph_still_has_every_summary():
    net = fit(np.random.default_rng(0).normal(size=(500, 4)), edge_prior=1e-9)
    assert net.edges().empty and net.to_networkx(0.05).number_of_nodes() == 4
    assert np.array_equal(net.partial_correlations_, np.eye(4)) and len(net.diagnostics()) == 1
    assert net.plot_graph() and net.plot_traces()


def test_one_seed_gives_one_result_whatever_n_jobs():
    X = mg.datasets.make_network("random", 60, 100).data
    assert fit(X, n_jobs=1).edge_probabilities_.equals(fit(X, n_jobs=2).edge_probabilities_)


def test_disagreement_at_the_cap_is_reported():
    with pytest.warns(ConvergenceWarning, match="cap of 8 sweeps"):
        assert not fit(mg.datasets.make_network("random", 30, 40).data, n_sweeps=None, max_sweeps=8).converged_


def test_an_interrupt_keeps_the_draws(truth, monkeypatch):
    block = chains._block

    def interrupted(chain, first, *rest):
        if first >= 500:
            raise KeyboardInterrupt
        return block(chain, first, *rest)

    monkeypatch.setattr(chains, "_block", interrupted)
    with pytest.warns(ConvergenceWarning, match="Interrupted after 500"):
        net = fit(truth.data, n_sweeps=800)
    assert net.n_burn_in_ == 200 and net.select(0.01).equals(truth.graph) and len(net.draws_) > 100


def test_a_model_offers_and_documents_what_its_posterior_has(truth):
    net, offered = (
        fit(truth.data),
        [name for name in dir(Posterior) if callable(getattr(Posterior, name))],
    )
    for name in (name for name in offered if not name.startswith("_")):
        assert getattr(mg.BDMCMC, name).__doc__ == getattr(Posterior, name).__doc__
    assert net.edges().equals(net.posterior_.edges()) and not hasattr(mg.BDMCMC(), "edge_probabilities_")
    with pytest.raises(NotFittedError):
        mg.BDMCMC().edges()


def test_labels_are_the_tables_own(truth):
    table = truth.data.set_axis(range(10, 16), axis=1)
    assert fit(table).edge_probabilities_.columns.equals(table.columns)
    assert fit(table.assign(id=range(150))).partial_correlations_.index.tolist() == table.columns.tolist()


def n_edges(net):
    return net.median_graph_.sum(axis=None) // 2


def test_skew_and_an_outlying_row_change_nothing():
    X = np.random.default_rng(0).normal(size=(200, 20))
    X[0] = 30
    net = fit(X)
    assert n_edges(net) == 0 and "normal scores" in net.summary()["likelihood"]
    assert net.edge_probabilities_.equals(fit(np.exp(X)).edge_probabilities_)
    assert n_edges(fit(X, likelihood="gaussian")) > 10


@pytest.mark.parametrize("coarsen", [lambda z: z > 0, lambda z: z.clip(0.5), lambda z: z, np.exp])
@pytest.mark.parametrize("skewed", [False, True])
def test_a_covariate_makes_no_edges(coarsen, skewed):
    rng = np.random.default_rng(0)
    age = rng.lognormal(0, 0.6, 500) - 1 if skewed else rng.normal(size=500)
    table = pd.DataFrame(coarsen(1.2 * age[:, None] + rng.normal(size=(500, 9)))).assign(age=age)
    net = mg.BDMCMC(n_sweeps=300, random_state=0, progress=False).fit(table, covariates=["age"])
    assert n_edges(net) <= 1 and net.edge_probabilities_.columns.tolist() == [*range(9)]
    assert n_edges(fit(table.drop(columns="age"))) > 5


def test_a_site_that_splits_an_item_perfectly_keeps_the_chain_finite(truth):
    site = np.arange(150) % 3
    table = (truth.data > 0).assign(site=site, x0=(truth.data["x0"] > 0) & (site > 0))
    net = mg.BDMCMC(n_sweeps=6000, n_chains=1, random_state=0, progress=False).fit(table, covariates="site")
    assert net.likelihood_ == "copula" and net.edge_probabilities_.loc["x2", "x3"] > 0.9


def test_a_matrix_of_correlations_gives_the_network_of_its_rows(truth):
    settings = dict(n_sweeps=3000, random_state=0, progress=False)
    rows = fit(truth.data, likelihood="gaussian", **settings).edge_probabilities_
    for matrix in (truth.data.corr(), truth.data.cov()):
        found = mg.BDMCMC(**settings).fit_correlation(matrix, n_subjects=150).edge_probabilities_
        pd.testing.assert_frame_equal(found, rows, atol=0.03)
    for matrix in (
        truth.data.corr().reset_index(),
        truth.data.corr().where(np.tri(6) > 0),
        truth.data.cov().to_numpy(),
    ):
        with pytest.raises(mg.InputError, match="fit_correlation"):
            fit(matrix)
    with pytest.raises(mg.InputError, match="No table has these correlations"):
        mg.BDMCMC().fit_correlation(1.9 * np.eye(3) - 0.9, 100)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("prewhiten", [False, True])
@pytest.mark.parametrize("band_passed", [False, True])
def test_a_time_series_gives_its_network(prewhiten, band_passed):
    truth = mg.datasets.make_network("random", 20, 900, n_edges=15, strength=0.35)
    series = lfilter([1], [1, -0.85], truth.data, axis=0)
    if band_passed:
        series = sosfiltfilt(butter(5, [0.01, 0.1], "band", fs=1, output="sos"), truth.data, axis=0)
    table = pd.DataFrame(series, columns=truth.data.columns)
    for rows, words in [(table, "a time series of"), (table.assign(id=np.arange(900) // 300), "within people")]:
        net = fit(rows, prewhiten=prewhiten)
        found = mg.score_graph(net.edge_probabilities_, truth.graph)
        assert found["missed"] <= 2 and found["false"] <= 4 and net.rows_.startswith(words)
    assert (
        mg.score_graph(fit(table.sample(frac=1, random_state=0)).edge_probabilities_, truth.graph)["false"] > 15
    )


@pytest.mark.parametrize("n_visits", [3, 14, 20])
def test_the_network_within_people_and_the_one_between_them(n_visits):
    within = mg.datasets.make_network("AR1", 6, 200 * n_visits, strength=0.3)
    between = mg.datasets.make_network(np.eye(6, k=3) + np.eye(6, k=-3), n_subjects=200, strength=0.6)
    ids = np.tile(range(200), n_visits)
    table = (within.data + 3 * between.data.to_numpy()[ids]).assign(id=ids, age=ids % 40)
    table.iloc[::11, 2] = np.nan
    net = mg.BDMCMC(n_sweeps=100, random_state=0)
    assert net.fit(table, covariates="age").select(0.01).equals(within.graph)
    assert f"within people: {len(table)} rows of 200 people" in net.methods()
    assert net.fit(table, covariates="age", between=True).select(0.01).equals(between.graph)
    assert net.summary()["rows"] == "between people: the means of 200 people"


def test_rows_that_give_no_network_within_people_are_named(truth):
    with pytest.raises(mg.InputError, match=r"Only 3 of the 147 ids.*between=True"):
        fit(truth.data.assign(id=np.arange(150) % 147))
    with pytest.raises(mg.InputError, match="'height': constant within each person"):
        fit(truth.data.assign(id=np.arange(150) // 3, height=np.arange(150) // 3 % 7))
    with pytest.warns(UserWarning, match="10 people have too few rows"):
        assert "140 rows of 70 people" in fit(truth.data.assign(id=np.arange(150) % 80)).rows_
    with pytest.raises(mg.InputError, match="needs a column of ids"):
        mg.BDMCMC().fit(truth.data, between=True)
    sites = np.random.default_rng(0).normal(0, 2, (10, 6)).repeat(15, axis=0)
    with pytest.warns(UserWarning, match="sorted by site"):
        fit((truth.data + sites).assign(id=range(150)))


@pytest.mark.filterwarnings("error")
def test_a_sorted_file_is_no_time_series(truth):
    for key in (truth.data["x2"], truth.data.sum(axis=1)):
        assert fit(truth.data.iloc[key.argsort()]).rows_ == "150 independent rows"
    assert fit((truth.data > 0).sort_values([*truth.data]), n_sweeps=4).rows_ == "150 independent rows"


@pytest.mark.parametrize("settings", MODELS)
def test_a_saved_posterior_has_every_summary_and_no_row(truth, settings, tmp_path):
    net = fit(truth.data, n_draws=20, **settings)
    loaded = mg.load(path := net.save(tmp_path / "net.mgrgcnn"))
    for name in ("edges", "evidence", "centrality", "summary", "top_graphs", "diagnostics"):
        assert getattr(loaded, name)().equals(getattr(net, name)())
    assert loaded.communities().together.equals(net.communities().together)
    assert loaded.methods() == net.methods() and loaded.prior_width_ == net.prior_width_
    assert np.isfinite(loaded.edges(0)["bayes_factor"]).all()
    cells = truth.data.to_numpy().ravel()
    assert not any(cell.tobytes() in path.read_bytes() for cell in [*cells[:50], *cells[:50].astype("float32")])
    assert not {"_chains", "_problem"} & set(vars(loaded))


def test_a_warm_start_continues_the_run(truth):
    net = fit(truth.data)
    before = net.sizes_.copy()
    net.set_params(warm_start=True).fit(truth.data)
    assert net.n_sweeps_ == 400 and np.array_equal(net.sizes_[:, :200], before) and net.n_burn_in_ >= 66
    assert net.set_params(n_sweeps=None).fit(truth.data).converged_ and np.array_equal(
        net.sizes_[:, :200], before
    )
    with pytest.raises(mg.InputError, match="same data and model"):
        net.fit(truth.data[:100])


def test_what_a_reader_asks_agrees_with_the_truth():
    truth = mg.datasets.make_network("cluster", 40, 1500, strength=0.3)
    net, K = fit(truth.data, n_sweeps=400, n_draws=100), truth.precision
    nodes, spread = net.centrality().join(net.explained_variance()), np.sqrt(np.diag(K))
    true = {
        "strength": (K / np.outer(spread, spread)).abs().sum() - 1,
        "explained_variance": 1 - 1 / np.diag(K),
    }
    linked = truth.graph.any()
    for name, values in true.items():
        assert ((nodes[f"{name}_low"] <= values) & (values <= nodes[f"{name}_high"]))[linked].mean() > 0.8
    assert net.communities().together.iloc[:20, 20:].mean(axis=None) < 0.01
    evidence = net.evidence().set_index(["source", "target"])["evidence"]
    is_edge = truth.graph.stack()[evidence.index]
    assert (evidence[is_edge] == "present").all() and (evidence[~is_edge] == "present").mean() < 0.02


def test_bridges_and_orders_agree_with_the_draws():
    truth = mg.datasets.make_network("AR1", 6, 600, strength=0.4)
    net = fit(truth.data, n_draws=100)
    draws = np.array(list(net.weight_draws()))
    bridges = net.bridge_centrality(list("aaabbb"))
    np.testing.assert_allclose(bridges["bridge_strength"][:3], abs(draws[:, :3, 3:]).sum(axis=2).mean(axis=0))
    assert set(bridges.nlargest(2, "bridge_betweenness").index) == {"x2", "x3"}
    strengths, nodes = abs(draws).sum(axis=2), net.probability_greater()
    assert nodes.loc["x2", "x3"] == np.mean(strengths[:, 2] > strengths[:, 3]) and nodes.loc["x2", "x0"] > 0.99
    edges = net.probability_greater("edges", max_edges=5)
    assert edges.loc["x0 – x1", "x3 – x4"] == np.mean(draws[:, 0, 1] > draws[:, 3, 4])
    ax, strength = net.plot_centrality(), net.centrality().sort_values("strength", ascending=False)
    assert [label.get_text() for label in ax.get_yticklabels()] == strength.index.tolist()
    np.testing.assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 0], strength.iloc[:, 1:3])
    with pytest.raises(mg.InputError, match="bridge_strength"):
        net.plot_centrality("degree")


def test_long_names_dont_overlap():
    data = mg.datasets.make_network("random", 68, 200).data.add_prefix("lh_caudalanteriorcingulate_")
    ax = fit(data, n_sweeps=8).plot_graph(blocks=np.arange(68) % 5)
    ax.figure.draw_without_rendering()
    places = ax.transData.transform([text.get_position() for text in ax.texts])
    assert len(places) == 68 and pdist(places).min() > 1.3 * ax.texts[0].get_size() * ax.figure.dpi / 72
    assert all(ax.figure.bbox.contains(*corner) for t in ax.texts for corner in t.get_window_extent().corners())


def test_a_report_opens_on_the_answer_and_draws_no_empty_graph(truth, tmp_path):
    named = truth.data.rename(columns={"x0": "<b>$"})
    page = fit(named, likelihood="pseudo", n_draws=10).report(tmp_path / "net.html").read_text()
    assert page.index("more likely than not: 5") < page.index("<img") < page.index("We estimated")
    assert "<b>" not in page and "&lt;b&gt;$" in page
    noise = np.random.default_rng(0).normal(size=(500, 4))
    page = fit(noise, edge_prior=1e-9).report(tmp_path / "net.html").read_text()
    assert "No edge among the 4" in page and "Figure: The answer" not in page
