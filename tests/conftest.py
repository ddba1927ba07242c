import matplotlib
import pytest
import torch

import mgrgcnn as mg

matplotlib.use("Agg")
torch.set_num_threads(1)


@pytest.fixture
def cohort():
    """A small simulated cohort with numeric, boolean and text features."""
    table = mg.datasets.make_cohort(120, 12, missing=0.15, random_state=1)
    table["smoker"] = table["id"] % 3 == 0
    table["scanner"] = (table["id"] % 4).map({0: "north", 1: "south", 2: "east"})
    return table


@pytest.fixture
def X(cohort):
    return cohort.drop(columns=["id", "outcome"])


@pytest.fixture
def y(cohort):
    return cohort["outcome"]
