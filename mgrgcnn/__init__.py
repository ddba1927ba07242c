__version__ = "0.1.0"

from importlib import import_module
from typing import Any

# Each public name loads its module on first use, so that importing the package stays quick.
_HOMES = {
    "BDMCMC": "bdmcmc.estimator",
    "MGRGCNN": "predictor.estimator",
    "MGRGCNNRegressor": "predictor.estimator",
    "MGRGCNNSurvival": "predictor.estimator",
    "InputError": "core.errors",
    "LearntSparsity": "bdmcmc.priors",
    "TruncatedPoisson": "bdmcmc.priors",
    "enumerate_gaussian": "bdmcmc.gwishart",
    "log_normalising_constant": "bdmcmc.gwishart",
    "sample_gwishart": "bdmcmc.columns",
    "score_graph": "bdmcmc.scores",
    "compare_networks": "connectivity.compare",
    "read_adni": "reading.adni",
    "read_table": "reading.tables",
    "visits_to_cohort": "reading.visits",
    "summarise": "data.summary",
    "plot_missing": "data.summary",
    "load": "bdmcmc.loading",
    "impute": "data.imputation",
    "pool": "data.pooling",
    "evaluate": "evaluation.protocol",
    "validate": "evaluation.validation",
}
_STAGES = ["datasets", "gcnn", "glm", "graphs"]

__all__ = [*_HOMES, *_STAGES]


def __getattr__(name: str) -> Any:
    if name in _STAGES:
        return import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
