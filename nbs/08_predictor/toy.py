"""Examples made straight from a matrix, for the pages that come before the estimator."""

import numpy as np
import pandas as pd

from mgrgcnn.outcomes.classes import Logistic
from mgrgcnn.predictor.inputs import fit_basis, fit_peers, hider, training_inputs
from mgrgcnn.predictor.paths import Examples, make_folds


def examples(Z, labels):
    """From complete, standardised features and a yes/no outcome, with no graphs."""
    missing, cells, weights = np.isnan(Z), np.zeros(len(Z), int), np.ones(len(Z))
    peers = fit_peers(pd.DataFrame(index=range(len(Z))), Z, {}, {}, 10)
    basis = fit_basis(Z, missing, peers, cells, 0.0 * cells, 10)
    inputs, hide = (
        training_inputs(basis, Z, missing, cells, 0.0 * cells),
        hider(Z, range(Z.shape[1]), np.nan_to_num),
    )
    return Examples(
        basis,
        inputs,
        Logistic().fitted(labels, weights),
        labels,
        weights,
        make_folds(labels, np.arange(len(Z)), 0),
        hide,
    )
