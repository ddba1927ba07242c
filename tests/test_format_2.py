"""Files in format 2 must keep opening. Those in saved/ come from simulated data; never rewrite them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import mgrgcnn as mg

SAVED = Path(__file__).parent / "saved"
EXPECTED = json.loads((SAVED / "format_2.json").read_text())


def test_a_model_predicts_as_it_did():
    risks = mg.load(SAVED / "format_2_survival.mgrgcnn").predict_risk(pd.DataFrame(EXPECTED["rows"]), [2, 5])
    np.testing.assert_allclose(risks, EXPECTED["risks"], atol=1e-6)


def test_a_network_has_the_same_draws():
    network = mg.load(SAVED / "format_2_network.mgrgcnn")
    np.testing.assert_allclose(network.partial_correlations_, EXPECTED["partial_correlations"], atol=1e-6)
