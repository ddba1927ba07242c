import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import mgrgcnn as mg
from mgrgcnn.glm import design_matrix, fit_glm


@pytest.mark.parametrize("centre", [True, False])
def test_every_feature_equals_statsmodels(X, centre):
    attributes = X[["age", "sex", "scanner"]]
    features = X.filter(regex="_") + 1e4
    glm = fit_glm(features, attributes, centre=centre)
    design, terms = design_matrix(attributes, centre=centre)
    for name, ours in glm.coefficients.groupby("feature"):
        oracle = sm.OLS(features[name], design, missing="drop").fit()
        expected = [oracle.params, oracle.bse, oracle.tvalues, oracle.pvalues]
        np.testing.assert_allclose(
            ours[["estimate", "std_error", "t", "p_value"]].T, expected, rtol=1e-8, atol=1e-8
        )
        np.testing.assert_allclose(glm.anova.loc[name], [oracle.fvalue, oracle.f_pvalue], atol=1e-8)
        tests = [oracle.f_test(np.eye(design.shape[1])[columns]).pvalue for columns in terms.values()]
        np.testing.assert_allclose(glm.p_values.loc[name], tests, atol=1e-8)


def test_uncentred_design_is_the_usual_formula(X):
    ours = fit_glm(X[["mri_0"]], X[["age", "sex"]], centre=False).coefficients["p_value"]
    np.testing.assert_allclose(sorted(ours), sorted(smf.ols("mri_0 ~ age * sex", X).fit().pvalues), atol=1e-8)


def test_untestable_features_go_to_the_identity(X):
    features = pd.DataFrame({"constant": 0.1, "empty": np.nan, "men": X["mri_0"].where(X["sex"] == "M")})
    glm = fit_glm(features, X[["age", "sex"]])
    assert {0, 1} <= set(glm.subsets()[()])
    assert np.isnan(glm.p_values.loc["men", "sex"])
    assert glm.anova.loc["men", "F"] == pytest.approx(smf.ols("mri_0 ~ age", X[X["sex"] == "M"]).fit().fvalue)


@pytest.mark.parametrize("seed", [1, 2])
def test_simulated_dependencies_are_recovered(seed):
    table, truth = mg.datasets.make_cohort(random_state=seed, return_truth=True)
    found = fit_glm(table[truth.complete.columns], table[["age", "sex"]]).p_values < 0.05
    assert (found[truth.dependencies].mean() > 0.9).all()
    assert (found[~truth.dependencies].mean() < 0.15).all()
