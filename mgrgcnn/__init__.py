__version__ = "0.3.0.dev0"

# Each public name loads its module on first use, so that importing the package stays quick.
lazy from . import datasets, gcnn, glm, graphs
lazy from .bdmcmc.columns import sample_gwishart
lazy from .bdmcmc.estimator import BDMCMC
lazy from .bdmcmc.model import enumerate_gaussian, log_normalising_constant
lazy from .loading import load
lazy from .bdmcmc.model import LearntSparsity, TruncatedPoisson
lazy from .bdmcmc.model import score_graph
lazy from .connectivity.comparison import compare_networks
lazy from .core.tables import InputError
lazy from .data.forecasts import forecast, plot_forecast
lazy from .data.imputation import impute
lazy from .data.pooling import pool
lazy from .data.summary import plot_missing, summarise
lazy from .evaluation.study import evaluate
lazy from .evaluation.validation import validate
lazy from .outcomes.inspection import inspect
lazy from .predictor.estimator import MGRGCNN, MGRGCNNRegressor, MGRGCNNSurvival
lazy from .reading.adni import read_adni
lazy from .reading.files import read_table
lazy from .reading.visits import visits_to_cohort

__all__ = [
    "BDMCMC",
    "InputError",
    "LearntSparsity",
    "MGRGCNN",
    "MGRGCNNRegressor",
    "MGRGCNNSurvival",
    "TruncatedPoisson",
    "compare_networks",
    "datasets",
    "enumerate_gaussian",
    "evaluate",
    "forecast",
    "gcnn",
    "glm",
    "graphs",
    "impute",
    "inspect",
    "load",
    "log_normalising_constant",
    "plot_forecast",
    "plot_missing",
    "pool",
    "read_adni",
    "read_table",
    "sample_gwishart",
    "score_graph",
    "summarise",
    "validate",
    "visits_to_cohort",
]
