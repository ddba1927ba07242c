"""The three published networks against their equations, written out with dense matrices in double precision.

A fit of one epoch keeps its starting weights, and leaves behind their output, each term of their loss and
its gradient. The dense forms start from the raw table. They take from the fit only its random draws.
"""

from types import SimpleNamespace

import numpy as np
import pytest
import statsmodels.api as sm
import torch
from torch.func import functional_call

import mgrgcnn as mg
from mgrgcnn.baselines.single_graph import ParisotGCN, SeparableRGCNN

N_STEPS = 10


@pytest.fixture(scope="module")
def data():
    """A simulated cohort in whole years of age, so that some gaps are exactly two."""
    table = mg.datasets.make_cohort(100, 24, missing=0.1, random_state=2).round({"age": 0})
    X, y, part = table.drop(columns=["id", "outcome"]), table["outcome"], np.arange(100) % 5
    age, male = X["age"].to_numpy(), (X["sex"] == X["sex"][0]).to_numpy(dtype=float)
    return SimpleNamespace(
        X=X,
        y=y.mask(part == 0),
        validation=part == 1,
        training=part > 1,
        labels=torch.tensor(y.to_numpy(dtype=float)),
        features=X.drop(columns=["age", "sex"]).to_numpy(dtype=float),
        age=age,
        male=male,
        close=1.0 * (abs(age[:, None] - age) < 2),
        same=1.0 * (male[:, None] == male),
    )


def fit_one_epoch(model, data):
    """Fit with biases that aren't zero. Return copies of the weights, and the draws that the fit made."""
    build, draws = model._build, SimpleNamespace(inputs=[])

    def spied_build(generator):
        network = build(generator)
        for name, parameter in network.named_parameters():
            if name.endswith("bias"):
                parameter.data.normal_(0, 0.1, generator=generator)
        network.register_forward_pre_hook(lambda _, arguments: draws.inputs.append(arguments[0]))
        draws.generator = torch.Generator().set_state(generator.get_state())
        return network

    model._build = spied_build
    model.set_params(max_epochs=1, precision="float32", random_state=0).fit(data.X, data.y, data.validation)
    return {name: w.detach().double().requires_grad_() for name, w in model.network_.named_parameters()}, draws


def assert_same_fit(model, data, weights, log_odds, terms):
    """The fit has these predictions, these terms in its loss, and the gradient of their sum."""
    np.testing.assert_allclose(model.predict_proba(data.X)[:, 1], log_odds.detach().sigmoid(), atol=1e-5)
    history = model.history_.drop(columns="validation_auc").iloc[0].to_dict()
    assert history == pytest.approx({name: term.item() for name, term in terms.items()}, rel=1e-4)
    sum(terms.values()).backward()
    for name, parameter in model.network_.named_parameters():
        expected = weights[name].grad
        assert (parameter.grad - expected).norm() < 1e-4 * expected.norm(), name


def normalised(adjacency):
    root = np.diag(adjacency.sum(axis=1) ** -0.5)
    return torch.tensor(root @ adjacency @ root)


def laplacian(adjacency):
    return torch.eye(len(adjacency)) - normalised(adjacency)


def filters(adjacency, n_terms):
    """The first-order filter, or T_k(x) = cos(k arccos x) of the Laplacian, moved to [-1, 1]."""
    if n_terms is None:
        return [normalised(adjacency)]
    values, vectors = torch.linalg.eigh(laplacian(adjacency))
    angles = (values - 1).clamp(-1, 1).arccos()
    return [vectors @ (k * angles).cos().diag() @ vectors.T for k in range(n_terms)]


def convolution(H, polynomials, weights, layer):
    return (
        torch.cat([T @ H for T in polynomials], dim=1) @ weights[f"{layer}.weight"] + weights[f"{layer}.bias"]
    )


def recurrence(Z, convolve, weights):
    """Algorithm 1, with torch's own LSTM cell."""
    from_input, from_state = weights["recurrence.memory.gates.weight"].T.chunk(2, dim=1)
    bias = weights["recurrence.memory.gates.bias"][0]
    parameters = {"weight_ih": from_input, "weight_hh": from_state, "bias_ih": bias, "bias_hh": 0 * bias}
    cell, state = torch.nn.LSTMCell(from_input.shape[1], from_input.shape[1]), None
    for _ in range(N_STEPS):
        state = functional_call(cell, parameters, (convolve(Z).relu(), state))
        Z = Z + torch.tanh(state[0] @ weights["recurrence.update.weight"] + weights["recurrence.update.bias"])
    return Z


def in_range(data):
    """The features, scaled so that the training rows span [-1, 1]."""
    low, high = np.nanmin(data.features[data.training], axis=0), np.nanmax(data.features[data.training], axis=0)
    return 2 * (data.features - low) / (high - low) - 1


def starting_matrix(data, shown, labelled):
    """Z = [X, Y]. Training rows show about half of their cells, and other rows all."""
    observed = ~np.isnan(data.features)
    assert np.array_equal(shown[~data.training], observed[~data.training])
    assert shown[data.training].sum() / observed[data.training].sum() == pytest.approx(0.5, abs=0.05)
    return torch.tensor(np.c_[np.where(shown, in_range(data), 0), np.where(labelled, data.labels, 0.5)])


def dirichlet(Z, adjacency):
    return torch.trace(Z.T @ laplacian(adjacency) @ Z) / Z.numel()


def squared_error(features, data):
    observed = ~np.isnan(data.features)
    return (features[observed] - torch.tensor(in_range(data)[observed])).square().mean()


def cross_entropy(log_odds, data, rows):
    p, y = log_odds[rows].sigmoid(), data.labels[rows]
    return -(y * p.log() + (1 - y) * (1 - p).log()).mean()


def l2(weights):
    return sum(w.square().sum() for name, w in weights.items() if name.endswith("weight")) / 2


def glm_subsets(data):
    """The columns of the age, sex, age-and-sex and identity graphs; the outcome is in each."""
    age, male = (x[data.training] - x[data.training].mean() for x in (data.age, data.male))
    design = sm.add_constant(np.c_[age, male, age * male])
    fits = [sm.OLS(feature, design, missing="drop").fit() for feature in data.features[data.training].T]
    significant = np.array([fit.pvalues[1:] < 0.05 for fit in fits])
    members = np.c_[significant, ~significant.any(axis=1)]
    assert members.any(axis=0).all()
    return [[*np.flatnonzero(column), len(fits)] for column in members.T]


@pytest.mark.parametrize("n_terms, hide_outcomes", [(None, False), (18, False), (None, True)])
def test_mgrgcnn_is_algorithm_1_and_equation_5(data, n_terms, hide_outcomes):
    model = mg.MGRGCNN.as_published(n_terms=n_terms, hide_outcomes=hide_outcomes)
    weights, draws = fit_one_epoch(model, data)
    adjacencies = [data.close, data.same, data.close * data.same, np.eye(len(data.X))]
    polynomials, subsets = [filters(A, n_terms) for A in adjacencies], glm_subsets(data)

    def convolve(Z):
        return torch.cat(
            [convolution(Z[:, subsets[i]], polynomials[i], weights, f"layers.{i}") for i in range(4)], dim=1
        )

    def complete(labelled):
        return recurrence(starting_matrix(data, model.cohort_.shown, labelled), convolve, weights)

    labelled = scored = data.training
    if hide_outcomes:
        scored = data.training & (draws.inputs[0][:, -1] == 0.5).numpy()
        labelled = data.training & ~scored
        assert scored.sum() == labelled.sum()
    Z = complete(labelled)
    terms = {
        "dirichlet age": 84 / 2 * dirichlet(Z[:, subsets[0]], adjacencies[0]),
        "dirichlet sex": 100 / 2 * dirichlet(Z[:, subsets[1]], adjacencies[1]),
        "dirichlet age:sex": 29 / 2 * dirichlet(Z[:, subsets[2]], adjacencies[2]),
        "dirichlet none": 82 / 2 * Z[:, subsets[3]].square().mean(),
        "reconstruction": squared_error(Z[:, :-1], data),
        "cross-entropy": 84 * cross_entropy(Z[:, -1], data, scored),
        "l2": l2(weights),
    }
    predicted = complete(data.training).detach()
    np.testing.assert_allclose(model.output_, predicted, atol=1e-4)
    assert_same_fit(model, data, weights, predicted[:, -1], terms)


def test_hidden_outcomes_are_drawn_afresh_each_epoch_from_the_seed(data):
    model, inputs = mg.MGRGCNN.as_published(hide_outcomes=True), []
    for _ in range(2):
        draws = fit_one_epoch(model, data)[1]
        model.set_params(max_epochs=2).fit(data.X, data.y, data.validation)
        inputs.append(torch.stack(draws.inputs[-4:]))
        del model._build
    first, judged, second, judged_again = inputs[0]
    assert torch.equal(*inputs) and torch.equal(judged, judged_again) and not torch.equal(first, second)


def test_parisot_is_three_chebyshev_layers_with_dropout(data):
    model = ParisotGCN()
    weights, draws = fit_one_epoch(model, data)
    known = data.features[data.training]
    X = torch.tensor(np.nan_to_num((data.features - np.nanmean(known, axis=0)) / np.nanstd(known, axis=0)))
    polynomials = filters(data.close + data.same, 3)

    def network(dropout):
        H = X
        for depth in range(3):
            kept = torch.rand(H.shape, generator=draws.generator) >= dropout
            H = convolution(H * kept / (1 - dropout), polynomials, weights, f"layers.{depth}")
            H = H.relu() if depth < 2 else H[:, 0]
        return H

    terms = {"cross-entropy": cross_entropy(network(0.17), data, data.training), "l2": 1e-6 * l2(weights)}
    assert_same_fit(model, data, weights, network(0), terms)


@pytest.mark.parametrize("rank", [156, 10])
def test_vivar_is_the_recurrence_on_one_factor(data, rank):
    model = SeparableRGCNN(rank=rank)
    weights, _ = fit_one_epoch(model, data)
    U, values, Vt = torch.linalg.svd(
        starting_matrix(data, model.cohort_.shown, data.training), full_matrices=False
    )
    H, root, adjacency = weights["H"], values[:rank].sqrt(), data.close + data.same
    signs = (Vt[:rank].T * H.detach()).sum(dim=0).sign()  # a pair of singular vectors has either sign
    np.testing.assert_allclose(H.detach(), Vt[:rank].T * root * signs, atol=1e-5)

    polynomials = filters(adjacency, 18)
    W = recurrence(
        U[:, :rank] * root * signs, lambda W: convolution(W, polynomials, weights, "convolution"), weights
    )
    Z = W @ H.T
    terms = {
        "dirichlet": 100 / 2 * dirichlet(W, adjacency),
        "size of W": 68.6 / 2 * W.square().mean(),
        "size of H": 67.7 / 2 * H.square().mean(),
        "reconstruction": squared_error(Z[:, :-1], data),
        "cross-entropy": 69.9 * cross_entropy(Z[:, -1], data, data.training),
        "l2": 17.1 * l2(weights),
    }
    assert_same_fit(model, data, weights, Z[:, -1], terms)
