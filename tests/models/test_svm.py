import numpy as np
import pytest
from sklearn.svm import SVC

from streamocc.models.kernels import Kernel
from streamocc.models.svm import Svm

RANDOM = np.random.default_rng(0)
ANOMALOUS = np.arange(300) < 40
ROWS = RANDOM.normal(size=(300, 3)) + 1.5 * ANOMALOUS[:, None]
PROBES = RANDOM.normal(0, 2, size=(200, 3))


@pytest.mark.parametrize("weight", [1, 6.5])
@pytest.mark.parametrize(("name", "theirs"), [("rbf", "rbf"), ("polynomial", "poly")])
def test_agrees_with_scikit_learn(name, theirs, weight):
    costs = 2.0 * np.where(ANOMALOUS, weight, 1.0)
    ours = Svm.fit(ROWS, ANOMALOUS, costs, Kernel.named(name, 0.2), tolerance=1e-7)
    oracle = SVC(C=2, kernel=theirs, gamma=0.2, coef0=1, class_weight={1: weight}, tol=1e-7)
    expected = oracle.fit(ROWS, ANOMALOUS.astype(int)).decision_function(PROBES)
    np.testing.assert_allclose(ours.score(PROBES), expected, rtol=1e-3, atol=1e-3)


def test_with_a_prior_it_mends_the_prior_near_the_labels_and_nowhere_else():
    normal, kernel = np.zeros(20, bool), Kernel.named("rbf", 0.5)
    model = Svm.fit(ROWS[-20:], normal, np.full(20, 100.0), kernel, prior=np.full(20, 2.0))
    assert (2 + model.score(ROWS[-20:]) < -0.99).all()
    assert model.score(np.full((1, 3), 50.0)) == pytest.approx(0)


def test_a_prior_that_is_right_needs_nothing_added():
    prior = np.where(ANOMALOUS, 1.5, -1.5)
    model = Svm.fit(ROWS, ANOMALOUS, np.ones(300), Kernel.named("rbf"), prior=prior)
    assert not model.score(PROBES).any()
