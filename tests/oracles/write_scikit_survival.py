"""Run in scikit-survival's environment to write scikit_survival.json: a simulated cohort, and its results."""

import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
from sksurv import metrics
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

N, N_TRAINING, TIMES = 400, 300, np.array([1.0, 2, 5, 8])

rng = np.random.default_rng(0)
marker, age = rng.normal(size=N).round(1), rng.normal(70, 8, N).round(1)  # rounded, so that risks tie
latent = rng.exponential(np.c_[np.full(N, 10), 10 * np.exp(-marker)])
time, event = latent.min(axis=1).round(6), latent.argmin(axis=1) == 1
X, y = np.c_[marker, age], Surv.from_arrays(event, time)
risks = (1 - np.exp(-np.outer(np.exp(marker), TIMES) / 10)).round(6)

cox = CoxPHSurvivalAnalysis().fit(X[:N_TRAINING], y[:N_TRAINING])
X_test, y_test = X[N_TRAINING:], y[N_TRAINING:]
survival = np.array([curve(5) for curve in cox.predict_survival_function(X_test)])

results = {
    "version": version("scikit-survival"),
    "table": {"marker": marker, "age": age, "time": time, "event": event.astype(int)},
    "times": TIMES,
    "risks": risks,
    "auc": metrics.cumulative_dynamic_auc(y, y, risks, TIMES)[0],
    "brier": metrics.brier_score(y, y, 1 - risks, TIMES)[1],
    "integrated_brier": metrics.integrated_brier_score(y, y, 1 - risks, TIMES),
    "c_index": metrics.concordance_index_censored(event, time, risks[:, 0])[0],
    "c_index_in_whole_years": metrics.concordance_index_censored(event, time.round(), risks[:, 0])[0],
    "cox": {
        "n_training": N_TRAINING,
        "c_index": cox.score(X_test, y_test),
        "brier_5": metrics.brier_score(y_test, y_test, survival, 5)[1][0],
        "risk_5": 1 - survival,
    },
}
Path(__file__).with_name("scikit_survival.json").write_text(
    json.dumps(results, default=np.ndarray.tolist) + "\n"
)
