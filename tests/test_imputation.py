"""Multiple imputation and Rubin's rules. All data are simulated."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit
from statsmodels.imputation.mice import MICE
from statsmodels.tools.numdiff import approx_hess

import mgrgcnn as mg


@pytest.fixture
def table():
    """A column of every type, with gaps."""
    rng, n = np.random.default_rng(0), 120
    columns = {
        "crp": rng.lognormal(size=n).astype("float32"),
        "count": pd.array(rng.poisson(2, n), "Int64"),
        "smoker": pd.array(rng.random(n) < 0.3, "boolean"),
        "site": rng.choice(["north", "south", "east"], n),
        "blood": pd.Categorical(rng.choice(["A", "B", "O"], n), ["A", "AB", "B", "O"]),
        "grade": pd.Categorical(rng.choice(["low", "high"], n), ["low", "mid", "high"], ordered=True),
        "scanner": "one",
        7: np.ones(n),
    }
    gapped = pd.DataFrame(columns).mask(rng.random((n, len(columns))) < 0.2)
    return gapped.assign(id=range(n), seen=pd.date_range("2020", periods=n)).set_axis([0, 1] * (n // 2))


def test_only_gaps_change_and_only_to_possible_values(table):
    before, tables = table.copy(), mg.impute(table, 3, random_state=0)
    for filled in tables:
        assert filled.notna().all(axis=None) and filled.dtypes.equals(table.dtypes)
        assert filled.index.equals(table.index)
        for name, column in table.items():
            known = column.notna().to_numpy()
            assert filled[name][known].equals(column[known]) and filled[name].isin(column.dropna()).all()
    assert table.equals(before) and len(tables) == 3 and not tables[0].equals(tables[1])
    assert tables[0].equals(mg.impute(table, 1, random_state=0)[0])


def test_ids_dates_and_nearly_empty_columns_pass_through(table):
    first = np.arange(len(table)) < 3
    table = table.assign(seen=table["seen"].mask(first), rare=np.where(first, 1.5, np.nan))
    with pytest.warns(UserWarning, match="'seen' .*gaps remain.*'rare' .*gaps remain"):
        filled = mg.impute(table, 1, random_state=0)[0]
    assert filled[["id", "seen", "rare"]].equals(table[["id", "seen", "rare"]])
    assert filled[table.columns[:8]].equals(mg.impute(table.iloc[:, :8], 1, random_state=0)[0])


def test_tables_with_nothing_to_learn_from():
    complete = pd.DataFrame({"x": [0.5, 1.5, 2.5], "site": list("aab")})
    assert all(filled.equals(complete) for filled in mg.impute(complete, 2))
    assert mg.impute(pd.DataFrame({"x": [2.5, 2.5, np.nan]}), 1)[0]["x"].tolist() == [2.5] * 3
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 30)))
    assert mg.impute(wide.mask(wide > 1.5), 1)[0].notna().all(axis=None)


def test_a_category_is_drawn_whatever_the_order_of_its_names():
    rng = np.random.default_rng(0)
    code, gone = rng.integers(4, size=600), rng.random(600) < 0.3
    table = pd.DataFrame(np.eye(4)[code] + rng.normal(0, 0.15, (600, 4))).assign(
        site=np.array(list("cadb"))[code]
    )
    filled = mg.impute(table.assign(site=table["site"].mask(gone)), 1, random_state=0)[0]
    assert (filled["site"] == table["site"])[gone].mean() > 0.9


def test_an_outlier_is_not_spread_over_the_gaps():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)))
    table.loc[0, 0], table.loc[300:, 0] = 500, np.nan
    assert np.mean([(t[0] == 500).sum() - 1 for t in mg.impute(table, 10, random_state=0)]) < 2


def test_pooled_intervals_cover_the_truth_when_cells_are_missing_at_random():
    rng, truth, pooled, naive = np.random.default_rng(0), np.array([0, 0.7, 0.5]), [], []
    for seed in range(100):
        X = np.c_[np.ones(200), rng.gamma(4, 0.5, 200) - 2, rng.random(200) < 0.4]
        table = pd.DataFrame(X).assign(y=X @ truth + rng.normal(size=200))
        table[[1, 2]] = table[[1, 2]].mask(rng.random((200, 2)) < expit(table[["y"]].to_numpy() - 1.3))
        *fits, rest = (
            sm.OLS(t["y"].to_numpy(), t[[0, 1, 2]].to_numpy()).fit()
            for t in [*mg.impute(table, 5, random_state=seed), table.dropna()]
        )
        pooled.append(mg.pool(fits)[["estimate", "low", "high"]].to_numpy().T - truth)
        naive.append(rest.params - truth)
    error, low, high = np.swapaxes(pooled, 0, 1)
    assert 0.92 <= np.mean((low < 0) & (high > 0)) < 0.99
    assert abs(error.mean(axis=0)).max() < 0.06 < 0.2 < abs(np.mean(naive, axis=0)).max()


def test_pool_equals_mice_in_r():
    """From mice 3.15: pool.scalar(c(1.1, 1.6, 0.8), c(0.3, 0.25, 0.4)^2, n = 32, k = 2)."""
    pairs = [(1.1, 0.3), (1.6, 0.25), (0.8, 0.4)]
    row = mg.pool([SimpleNamespace(params=[q], bse=[se], df_resid=30) for q, se in pairs]).iloc[0]
    np.testing.assert_allclose(
        row[["estimate", "standard_error", "df"]], [1.1666667, 0.5674015, 2.9545774], rtol=1e-6
    )


def test_pool_equals_statsmodels_and_takes_its_other_models(table):
    tables = [t.astype({"count": float}).reset_index() for t in mg.impute(table, 4, random_state=0)]
    fits = [smf.ols("crp ~ count + site", t).fit() for t in tables]
    oracle = MICE("crp ~ count + site", sm.OLS, None)
    oracle.results_list, oracle.exog_names, oracle.endog_names = fits, fits[0].model.exog_names, "crp"
    combined, ours = oracle.combine(), mg.pool(fits)
    np.testing.assert_allclose(ours[["estimate", "standard_error"]].T, [combined.params, combined.bse])
    assert ours.index.equals(fits[0].params.index)
    assert ((ours["p_value"] < 0.05) == (ours["low"] * ours["high"] > 0)).all()
    np.testing.assert_allclose(mg.pool([fits[0]] * 2)[["low", "high"]], fits[0].conf_int(), atol=1e-3)

    cox = mg.pool(smf.phreg("crp ~ count + site", t).fit() for t in tables)
    several = mg.pool(smf.mnlogit("pd.factorize(site, True)[0] ~ crp", t).fit(disp=False) for t in tables)
    assert "count" in cox.index and len(several) == 4 and pd.concat([cox, several]).notna().all(axis=None)


def visits(seed):
    """Thirty subjects of six visits, with their own levels and slopes, and a shift for each of two raters."""
    rng = np.random.default_rng(seed)
    subject, year, rater = np.repeat(range(30), 6), np.tile(np.arange(6) - 2.5, 30), np.tile([0, 1], 90)
    level, slope = rng.multivariate_normal([25, -1], [[100, -10], [-10, 9]], 30)[subject].T
    score = level + slope * year + rng.normal(0, 6, (30, 2))[subject, rater] + rng.normal(0, 4, 180)
    return pd.DataFrame({"id": subject, "year": year, "rater": rater, "score": score})


RATERS = {"rater": "0 + C(rater)"}


@pytest.mark.parametrize(
    "effects",
    [{}, {"re_formula": "~year"}, {"vc_formula": RATERS}, {"re_formula": "~year", "vc_formula": RATERS}],
)
def test_pool_gives_the_variances_of_a_mixed_models_summary(effects):
    fits = [
        smf.mixedlm("score ~ year", visits(seed), groups="id", **effects).fit(method="powell")
        for seed in (0, 1)
    ]
    printed = [fit.summary().tables[1].replace("", np.nan).astype(float) for fit in fits]
    pooled, summary = mg.pool(fits), sum(printed) / 2
    assert pooled.index.equals(summary.index)
    np.testing.assert_allclose(pooled["estimate"], summary["Coef."], atol=1e-3)
    np.testing.assert_allclose(mg.pool([fits[0]] * 2)["standard_error"][:2], fits[0].bse_fe)
    is_variance = pooled.index.str.endswith(" Var")
    variances, others = pooled[is_variance], pooled[~is_variance]
    assert variances.eval("0 < low < estimate < high").all() and variances["p_value"].isna().all()
    np.testing.assert_allclose(variances["low"] * variances["high"], variances["estimate"] ** 2)
    np.testing.assert_allclose(others["low"] + others["high"], 2 * others["estimate"])
    assert others["p_value"].notna().all()


@pytest.mark.parametrize(("reml", "unit"), [(True, 1), (False, 1000)])
def test_a_variances_standard_error_is_that_of_the_dense_likelihood(reml, unit):
    table = visits(0).assign(score=lambda t: unit * t["score"])
    fit = smf.mixedlm("score ~ year", table, groups="id", re_formula="~year", vc_formula=RATERS).fit(reml=reml)
    y, X = table["score"].to_numpy().reshape(30, 6), np.c_[np.ones(6), table["year"][:6]]
    same_rater = np.equal.outer(*[table["rater"][:6].to_numpy()] * 2)

    def deviance(variances):
        level, both, slope, rater, residual = variances
        V = X @ [[level, both], [both, slope]] @ X.T + rater * same_rater + residual * np.eye(6)
        W = np.linalg.inv(V)
        r = y - X @ np.linalg.solve(X.T @ W @ X, X.T @ W @ y.mean(axis=0))
        return 30 * np.linalg.slogdet(V)[1] + (r @ W * r).sum() + reml * np.linalg.slogdet(X.T @ W @ X)[1]

    pooled = mg.pool([fit, fit])[2:]
    information = approx_hess(np.r_[pooled["estimate"], fit.scale], deviance) / 2
    errors = np.linalg.inv(information).diagonal()[:-1] ** 0.5
    np.testing.assert_allclose(pooled["standard_error"], errors, rtol=1e-3)


def test_bad_input_is_refused(table):
    fits = [smf.ols(formula, table.reset_index()).fit() for formula in ("crp ~ id", "crp ~ 1")]
    for message, call in {
        "n_imputations": lambda: mg.impute(table, 0),
        "codes for a missing cell": lambda: mg.impute(table.fillna({"crp": -99})),
        "Infinite": lambda: mg.impute(table.fillna({"crp": np.inf})),
        "two fits": lambda: mg.pool(fits[0]),
        "statsmodels results": lambda: mg.pool([table, table]),
        "no estimate or standard error for 'id'": lambda: mg.pool(fits),
        "level": lambda: mg.pool([fits[0]] * 2, level=95),
    }.items():
        with pytest.raises(mg.InputError, match=message):
            call()


def test_it_loads_neither_torch_nor_numba():
    code = "import sys, mgrgcnn as mg; mg.pool, mg.impute([[1.0], [2.0], [None]], 1)\n"
    subprocess.run(
        [sys.executable, "-c", code + "assert not {'torch', 'numba'} & set(sys.modules)"], check=True
    )


def test_rare_categories_keep_their_shares_and_their_links():
    rng = np.random.default_rng(0)
    site = rng.choice(4, 4000, p=[0.6, 0.3, 0.08, 0.02])
    complete = pd.DataFrame({"site": np.array(list("dbca"))[site], "scanner": np.where(site == 1, "x", "y")})
    complete["rare"] = 1 * (rng.random(4000) < np.array([0.01, 0.03, 0.1, 0.3])[site])
    complete["y"] = np.array([0, 1, -1, 2])[site] + rng.normal(size=4000)
    gone = rng.random(4000) < 0.4
    tables = mg.impute(complete.assign(site=complete["site"].mask(gone)), 10, random_state=0)
    drawn, removed = pd.concat(table[gone] for table in tables), complete[gone]
    assert np.allclose(
        *(t["site"].value_counts(normalize=True).sort_index() for t in (drawn, removed)), atol=0.02
    )
    assert np.allclose(*(t.groupby("site")["y"].mean() for t in (drawn, removed)), atol=0.5)
    assert ((drawn["site"] == "b") == (drawn["scanner"] == "x")).mean() > 0.98
