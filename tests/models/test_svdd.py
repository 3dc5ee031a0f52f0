import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.svm import OneClassSVM

from streamocc.models.kernels import KERNELS, Kernel
from streamocc.models.svdd import Svdd

CASES = [(nu, gamma) for nu in (0.05, 0.21, 0.5, 0.9) for gamma in (0.05, 0.5)]


@pytest.fixture
def rows():
    random = np.random.default_rng(1)
    return np.vstack([random.normal(size=(250, 4)), random.normal(3, 0.5, size=(51, 4))])


@pytest.mark.parametrize(("nu", "gamma"), CASES)
def test_agrees_with_libsvm_in_objective_and_decision_values(rows, nu, gamma):
    ours = Svdd.fit(rows, Kernel.named("rbf", gamma), nu)
    oracle = OneClassSVM(nu=nu, gamma=gamma, tol=1e-9).fit(rows)
    scale = nu * len(rows)  # libsvm's weights sum to this; ours, to 1
    alpha = oracle.dual_coef_[0] / scale
    objective = alpha @ rbf_kernel(oracle.support_vectors_, gamma=gamma) @ alpha
    assert ours.squared_centre_norm == pytest.approx(objective, rel=1e-6)

    probes = np.vstack([rows, np.random.default_rng(2).normal(0, 3, size=(200, 4))])
    decisions = (ours.squared_radius - ours.squared_distance(probes)) / 2
    np.testing.assert_allclose(decisions, oracle.decision_function(probes) / scale, atol=1e-6)


@pytest.mark.parametrize(("nu", "gamma"), CASES)
def test_nu_bounds_the_share_outside_and_the_share_of_support_vectors(rows, nu, gamma):
    model = Svdd.fit(rows, Kernel.named("rbf", gamma), nu)
    outside = model.squared_distance(rows) > model.squared_radius + 1e-6
    assert outside.mean() <= nu <= len(model.support_vectors) / len(rows)


@pytest.mark.parametrize("name", KERNELS)
def test_the_score_keeps_growing_where_the_kernel_underflows(rows, name):
    far = np.outer([10, 100, 1e3, 1e6], np.ones(4))
    scores = Svdd.fit(rows, Kernel.named(name, 0.5), 0.5).score(far)
    assert np.isfinite(scores).all()
    assert (np.diff(scores) > 0).all()


@pytest.mark.parametrize("name", KERNELS)
def test_every_kernel_reaches_the_optimum_of_a_general_solver(rows, name):
    rows, nu = rows[::8], 0.2
    options = {"linear": {}, "polynomial": {"gamma": 0.1, "coef0": 1}}.get(name, {"gamma": 0.1})
    gram = pairwise_kernels(rows, metric=name, **options)
    kernel = Kernel.named(name, options.get("gamma", 1))
    np.testing.assert_allclose(kernel.matrix(rows, rows), gram, atol=1e-11)

    dual = minimize(
        lambda alpha: alpha @ gram @ alpha - alpha @ gram.diagonal(),
        np.full(len(rows), 1 / len(rows)),
        bounds=[(0, 1 / (nu * len(rows)))] * len(rows),
        constraints={"type": "eq", "fun": lambda alpha: alpha.sum() - 1},
        options={"ftol": 1e-12, "maxiter": 1000},
    )
    model = Svdd.fit(rows, kernel, nu)
    slack = np.maximum(model.squared_distance(rows) - model.radius**2, 0)
    assert model.radius**2 + slack.mean() / nu == pytest.approx(-dual.fun, rel=1e-5)
