import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

from mgrgcnn.graphs import SparseGraph, identity, same_category, within


@pytest.mark.parametrize("seed", range(12))
def test_operators_equal_the_dense_formulas(seed):
    rng = np.random.default_rng(seed)
    m = int(rng.integers(1, 60))
    tenths, years, site = (
        np.where(rng.random(m) < 0.1, np.nan, rng.integers(low, high, m))
        for low, high in [(700, 760), (8, 18), (0, 3)]
    )
    eye = np.eye(m, dtype=bool)
    close = (abs(tenths[:, None] - tenths) < 20) | eye
    alike = (abs(years[:, None] - years) < 3) | eye
    same = (site[:, None] == site) | eye
    age = within((tenths / 10).astype([np.float64, np.float32][seed % 2]), 2)
    education = within(years, 3)
    cases = [
        (age, close),
        (same_category(site), same),
        (age & same_category(site), close & same),
        (age & education & same_category(site), close & alike & same),
        (0.5 * age + education * 2, 0.5 * close + 2 * alike),
        (identity(m), eye),
        (SparseGraph(sparse.csr_array(close * 3.0)), close * 3.0),
    ]
    x = torch.tensor(rng.normal(size=(m, 3)), requires_grad=True)
    for graph, A in cases:
        assert np.array_equal(graph.neighbour_sum(torch.eye(m)), A)
        laplacian = torch.tensor(eye - A / np.sqrt(np.outer(A.sum(1), A.sum(1))))
        torch.testing.assert_close(graph.laplacian(x), laplacian @ x)
        torch.testing.assert_close(torch.autograd.grad(graph.dirichlet_energy(x), x)[0], 2 * laplacian @ x)


def test_a_large_cohort_needs_no_matrix_and_keeps_its_digits():
    rng = np.random.default_rng(0)
    age = rng.integers(500, 900, 300_000)
    x = torch.tensor(rng.normal(100, 1, (300_000, 1)), dtype=torch.float32)
    total = within(age / 10, 2).neighbour_sum(x)[0, 0].item()
    assert total == pytest.approx(x[abs(age - age[0]) < 20].double().sum().item(), rel=1e-10)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: SparseGraph(np.triu(np.ones((3, 3)))), "symmetric"),
        (lambda: SparseGraph(-np.eye(2)), "negative"),
        (lambda: within([1, 2], 0), "positive"),
        (lambda: within(pd.Series([1, np.inf], name="age"), 2), "Infinite value in 'age'"),
        (lambda: identity(2) + identity(3), "same subjects"),
    ],
)
def test_bad_graphs_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


class OnAppleGpu(torch.Tensor):
    """Stands in for a tensor on Apple's GPU: it says that it is there, and can't be in double precision."""

    device = torch.device("mps")

    def cpu(self):
        return self.as_subclass(torch.Tensor)

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        with torch._C.DisableTorchFunctionSubclass():
            if isinstance(result, cls) and result.dtype == torch.float64:
                raise TypeError("MPS doesn't support float64")
        return result


def test_no_double_precision_is_asked_of_apples_gpu(monkeypatch):
    def to(tensor, *args, move=torch.Tensor.to):
        if args[0] != OnAppleGpu.device:
            return move(tensor, *args)
        return move(tensor, "cpu", *args[1:]).as_subclass(OnAppleGpu).clone()

    monkeypatch.setattr(torch.Tensor, "to", to)
    age, x = within([70, 71, 80], 2), torch.arange(6.0).view(3, 2)
    for graph in [age, age & within([1, 2, 3], 2), age + identity(3), SparseGraph(np.ones((3, 3)))]:
        result = graph.laplacian(x.as_subclass(OnAppleGpu))
        assert result.device.type == "mps" and torch.equal(result.cpu(), graph.laplacian(x))
