"""The samplers against exact answers."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import squareform
from scipy.special import gammaln, logsumexp, multigammaln

import mgrgcnn as mg
from mgrgcnn.bdmcmc.model import enumerate_graphs

CHAIN = np.array([[1, 0.4, 0], [0.4, 1, 0.3], [0, 0.3, 1]])
both_algorithms = pytest.mark.parametrize("algorithm", ["birth-death", "reversible-jump"])


def chain_data(n, seed=3):
    return np.random.default_rng(seed).multivariate_normal(np.zeros(3), np.linalg.inv(CHAIN), n)


def fit(X, **settings):
    return mg.BDMCMC(
        **{"likelihood": "gaussian", "random_state": 0, "progress": False, "n_jobs": 1} | settings
    ).fit(X)


def fixed(X, **settings):
    """A fit under the slides' prior."""
    return fit(X, **{"prior_width": 1, "n_draws": 100} | settings)


def closed_form(X, log_prior, width=1):
    """Every graph on three nodes is decomposable, so its constant is cliques over separators."""

    def wishart(b, D, nodes):
        shape = (b + len(nodes) - 1) / 2
        return shape * (len(nodes) * np.log(2) - np.linalg.slogdet(D[np.ix_(nodes, nodes)])[1]) + multigammaln(
            shape, len(nodes)
        )

    def constant(graph, b, D):
        if graph.sum() == 6:
            return wishart(b, D, [0, 1, 2])
        edges = sum(wishart(b, D, list(edge)) for edge in np.argwhere(np.triu(graph)))
        return edges + sum((1 - degree) * wishart(b, D, [j]) for j, degree in enumerate(graph.sum(axis=1)))

    n = len(X) - 1
    b, prior = 2 + width**-2, np.eye(3) / width**2
    D = prior + n * np.corrcoef(X.T)
    return enumerate_graphs(lambda g: log_prior(g) + constant(g, b + n, D) - constant(g, b, prior), 3)


MATRIX = squareform([0.1, 0.8, 0.3])
PRIORS = [
    (0.5, lambda g: 0),
    ("uniform", lambda g: 0),
    (0.1, lambda g: g.sum() / 2 * np.log(1 / 9)),
    (MATRIX, lambda g: np.log(MATRIX[g] / (1 - MATRIX[g])).sum() / 2),
    (
        mg.TruncatedPoisson(1.5),
        lambda g: stats.poisson.logpmf(g.sum() // 2, 1.5) - stats.binom.logpmf(g.sum() // 2, 3, 0.5),
    ),
    (
        None,
        lambda g: np.log(
            stats.binom.pmf(g.sum() // 2, 3, np.arange(0.0005, 1, 0.001)).mean()
            / stats.binom.pmf(g.sum() // 2, 3, 0.5)
        ),
    ),
]


@both_algorithms
@pytest.mark.parametrize(("prior", "log_prior"), PRIORS)
def test_three_variables_match_the_closed_form(algorithm, prior, log_prior):
    X = chain_data(30)
    net = fixed(X, edge_prior=prior, algorithm=algorithm, n_sweeps=20_000)
    np.testing.assert_allclose(net.edge_probabilities_, closed_form(X, log_prior), atol=0.01)


@pytest.mark.parametrize("width", [0.3, 2])
def test_another_width_matches_the_closed_form(width):
    X = chain_data(30)
    net = fixed(X, edge_prior=0.5, prior_width=width, n_sweeps=20_000)
    np.testing.assert_allclose(net.edge_probabilities_, closed_form(X, lambda g: 0, width), atol=0.01)


def test_five_variables_match_enumeration():
    X = mg.datasets.make_network("circle", 5, 25, strength=0.35).data.to_numpy()
    exact = mg.enumerate_gaussian(X, 0.5, 1500)
    for ratio in ("corrected", "double-mh"):
        net = fixed(X, edge_prior=0.5, ratio=ratio, n_sweeps=12_000)
        np.testing.assert_allclose(net.edge_probabilities_, exact, atol=0.015)


def test_a_learnt_scale_matches_importance_sampling():
    """With 20 rows b stays at 3. Each graph's evidence is then a mean over its prior with a unit diagonal."""
    X, rng = chain_data(21, seed=5), np.random.default_rng(0)
    n, S = 20, 20 * np.corrcoef(X.T)
    log_scales = rng.normal(0.1, 0.3, (1500, 3))  # their prior is flat
    scales, proposal = np.exp(log_scales), stats.norm.logpdf(log_scales, 0.1, 0.3).sum(axis=1)
    scatters = (scales[:, :, None] * S * scales[:, None]).reshape(-1, 9)

    def log_evidence(graph):
        K = mg.sample_gwishart(graph, n_draws=1500, thin=1, random_state=0)
        root = np.sqrt(K.diagonal(axis1=1, axis2=2))
        R = K / root[:, :, None] / root[:, None]
        log_determinants = np.linalg.slogdet(R)[1][:, None] + 2 * log_scales.sum(axis=1)
        return logsumexp(n / 2 * log_determinants - R.reshape(-1, 9) @ scatters.T / 2 - proposal)

    net = fit(X, edge_prior=0.5, n_sweeps=20_000, n_draws=100)
    np.testing.assert_allclose(net.edge_probabilities_, enumerate_graphs(log_evidence, 3), atol=0.02)
    assert net.prior_width_ == 1


@pytest.mark.parametrize("b", [5, 25])
def test_the_width_of_a_known_prior_is_learnt(b):
    rng = np.random.default_rng(0)
    K = mg.sample_gwishart(
        squareform(rng.random(780) < 0.2), b, np.diag(np.geomspace(1, 50, 40)), random_state=0
    )
    net = fit(rng.multivariate_normal(np.zeros(40), np.linalg.inv(K[0]), 3000), n_sweeps=200)
    assert 2 + net.prior_width_**-2 == pytest.approx(b, rel=0.3)


def test_intervals_cover_weak_edges_that_the_slides_prior_calls_absent():
    rng = np.random.default_rng(0)
    true = rng.normal(0, 0.11, 190) * (rng.random(190) < 0.45)
    X = rng.multivariate_normal(np.zeros(20), np.linalg.inv(np.eye(20) - squareform(true)), 400)
    covered, absent = {}, {}
    for width in (None, 1):
        table = fit(X, prior_width=width, n_sweeps=400).evidence()
        table["true"] = squareform(true)[
            table["source"].str[1:].astype(int), table["target"].str[1:].astype(int)
        ]
        edges = table.query("true != 0")
        covered[width], absent[width] = (
            edges.eval("low <= true <= high").mean(),
            (edges["evidence"] == "absent").sum(),
        )
    assert covered[None] > 0.8 and covered[1] < 0.7 and absent[None] == 0


def sampled_densities(p, **settings):
    net = mg.BDMCMC(random_state=0, progress=False, **settings).sample_prior(p)
    return net.sizes_[:, net.n_burn_in_ :] / (p * (p - 1) / 2)


@pytest.mark.parametrize(
    ("ratio", "low", "high"), [("corrected", 0.97, 1.03), ("double-mh", 0.97, 1.03), ("closed-form", 1.05, 1.2)]
)
def test_no_data_give_the_prior_back(ratio, low, high):
    assert low < sampled_densities(24, edge_prior=0.25, ratio=ratio, n_sweeps=100).mean() / 0.25 < high


def test_no_data_give_a_narrow_prior_back():
    assert sampled_densities(24, edge_prior=0.4, prior_width=0.2, n_sweeps=200).mean() == pytest.approx(
        0.4, rel=0.03
    )


def test_a_learnt_density_comes_back_uniform():
    quartiles = np.quantile(sampled_densities(8, n_sweeps=10_000, n_draws=10), [0.25, 0.5, 0.75])
    np.testing.assert_allclose(quartiles, [0.25, 0.5, 0.75], atol=0.07)


def test_the_shotgun_finds_the_samplers_best_graphs():
    X = mg.datasets.make_network("circle", 5, 40, strength=0.3).data
    sampled = fit(X, likelihood="pseudo", edge_prior=0.3, n_sweeps=40_000, n_draws=20_000)
    searched = fit(X, algorithm="shotgun", edge_prior=0.3)
    assert searched.top_graphs(2)["edges"].tolist() == sampled.top_graphs(2)["edges"].tolist()
    np.testing.assert_allclose(searched.edge_probabilities_, sampled.edge_probabilities_, atol=0.02)


def test_a_choice_between_twins_is_shared_evenly():
    """Births and deaths alone would stay with the first twin that they found."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    X[:, 1], X[:, 2] = X[:, 0] + 1e-6 * X[:, 1], X[:, 0] + X[:, 2]
    net = fit(X, edge_prior=1e-6, n_sweeps=400, n_chains=1)
    np.testing.assert_allclose(net.edge_probabilities_.iloc[2, :2], 0.5, atol=0.1)


@both_algorithms
def test_pseudo_likelihood_matches_its_target(algorithm):
    X = stats.zscore(mg.datasets.make_network("circle", 4, 40, strength=0.3).data.to_numpy(), ddof=1)
    S, n = X.T @ X, 39

    def log_posterior(graph):
        total = graph.sum() / 2 * np.log(0.3 / 0.7)
        for j, N in enumerate(map(np.flatnonzero, graph)):
            ratio = np.linalg.det(S[np.ix_([j, *N], [j, *N])]) / np.linalg.det(S[np.ix_(N, N)])
            total += (
                gammaln((n + len(N)) / 2)
                - gammaln((len(N) + 1) / 2)
                - len(N) * np.log(n)
                - (n - 1) / 2 * np.log(ratio)
            )
        return total

    net = fit(X, likelihood="pseudo", edge_prior=0.3, algorithm=algorithm, n_sweeps=60_000)
    np.testing.assert_allclose(net.edge_probabilities_, enumerate_graphs(log_posterior, 4), atol=0.01)


def test_discrete_matches_its_target():
    X = np.digitize(mg.datasets.make_network("AR1", 4, 40, strength=0.35).data, [-0.5, 0.5])
    X[:, 0] = X[:, 0] > 0

    def log_posterior(graph):
        total = 0
        for j, N in enumerate(graph):
            counts = pd.crosstab(X[:, N] @ 3 ** np.arange(N.sum()), X[:, j]).to_numpy()
            half = counts.shape[1] / 2
            total += (gammaln(0.5 + counts) - gammaln(0.5)).sum() - (
                gammaln(half + counts.sum(1)) - gammaln(half)
            ).sum()
        return total

    net = fit(X, likelihood="discrete", edge_prior=0.5, n_sweeps=40_000)
    np.testing.assert_allclose(net.edge_probabilities_, enumerate_graphs(log_posterior, 4), atol=0.015)


@pytest.mark.parametrize("precision_prior", ["g-wishart", "spike-slab"])
def test_the_copula_has_the_gaussian_models_prior(precision_prior):
    X = mg.datasets.make_network("random", 15, 200, n_edges=20, strength=0.25).data
    gaussian, copula = (
        squareform(
            fit(
                X, likelihood=name, precision_prior=precision_prior, n_sweeps=1000, n_draws=10
            ).edge_probabilities_
        )
        for name in ("gaussian", "copula")
    )
    assert np.sqrt(np.mean((gaussian - copula) ** 2)) < 0.03


def test_two_binary_items_match_the_tetrachoric_likelihood():
    """The oracle is the likelihood of the 2 x 2 table on a grid, under the prior of a correlation."""
    X = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [115, 85, 85, 115], axis=0)[
        np.random.default_rng(0).permutation(400)
    ]
    rho = np.linspace(-0.99, 0.99, 397)
    same = 0.5 + np.arcsin(rho) / np.pi
    likelihood = np.exp(230 * np.log(2 * same) + 170 * np.log(2 - 2 * same))
    factor = np.trapezoid(likelihood, rho) / np.pi  # W(3, I) has this density near 0, at unit variances
    net = fixed(X, likelihood="auto", edge_prior=0.2, n_sweeps=16_000, n_draws=1000, n_jobs=1)
    assert net.edge_probabilities_.iloc[0, 1] == pytest.approx(factor / (factor + 4), abs=0.05)
    drawn = np.array([weights[0, 1] for weights in net.weight_draws()])
    assert drawn[drawn != 0].mean() == pytest.approx(np.average(rho, weights=likelihood), abs=0.02)


@pytest.mark.parametrize("likelihood", ["gaussian", "pseudo", "copula"])
def test_shifting_rescaling_and_reordering_change_nothing(likelihood):
    X = mg.datasets.make_network("random", 8, 100, n_edges=8, strength=0.3).data
    moved = (X * np.logspace(-4, 4, 8) + 1000).iloc[:, ::-1]
    a, b = (
        fit(table, likelihood=likelihood, n_sweeps=3000, n_draws=10).edge_probabilities_ for table in (X, moved)
    )
    assert (a - b).abs().max(axis=None) < 0.06


@pytest.mark.parametrize("change", [lambda x: x + 10, lambda x: x * 0.01])
def test_independent_variables_have_no_edges_in_any_units(change):
    assert not fit(change(np.random.default_rng(0).normal(size=(200, 8)))).median_graph_.any(axis=None)


@pytest.mark.parametrize(
    "settings",
    [{"likelihood": "copula"}, {}, {"likelihood": "auto"}, {"precision_prior": "spike-slab"}],
    ids=["copula", "gaussian", "auto", "spike-slab"],
)
@pytest.mark.parametrize("at_random", [True, False])
def test_a_column_that_is_forty_percent_missing(settings, at_random):
    X = chain_data(1500, seed=0)
    X[(np.random.default_rng(1).random(1500) if at_random else stats.norm.cdf(-X[:, 0])) < 0.4, 1] = np.nan
    net = fit(X, n_sweeps=600, **settings)
    assert net.partial_correlations_.iloc[0, 1] == pytest.approx(-0.4, abs=0.07)
    assert squareform(net.median_graph_).tolist() == [True, False, True]


def test_gwishart_diagonal_is_independent_on_the_empty_graph():
    diagonal = mg.sample_gwishart(np.zeros((3, 3)), n_draws=4000, thin=1, random_state=0).diagonal(
        axis1=1, axis2=2
    )
    np.testing.assert_allclose(np.corrcoef(diagonal.T), np.eye(3), atol=0.05)
    assert stats.kstest(diagonal.ravel(), stats.chi2(3).cdf).pvalue > 0.001


def test_every_graph_is_reached():
    graphs = fit(np.random.default_rng(0).normal(size=(8, 3)), edge_prior=0.5).top_graphs(10)
    assert len(graphs) == 8 and graphs["probability"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "settings",
    [{"likelihood": "auto"}, {"likelihood": "pseudo"}, {"precision_prior": "spike-slab", "n_sweeps": 300}],
)
def test_noise_gives_no_graph(settings):
    assert (
        fit(np.random.default_rng(0).normal(size=(200, 100)), **settings).median_graph_.sum(axis=None) <= 2 * 2
    )


def test_few_rows_reach_one_density_from_any_start():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(25, 80)) + rng.normal(size=(25, 4)) @ rng.normal(0, 0.4, (4, 80))
    empty, dense = (
        fixed(X, start=start, n_sweeps=400, n_chains=1).sizes_[0, 200:].mean() for start in (0, 0.3)
    )
    assert dense == pytest.approx(empty, rel=0.2) and dense < 0.08 * 80 * 79 / 2
    assert fit(X, start=0.3, n_sweeps=200, n_chains=1).median_graph_.sum(axis=None) / 2 < 100
