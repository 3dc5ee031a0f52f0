import numpy as np
import pytest
from sklearn.metrics.pairwise import pairwise_kernels

from streamocc.models.kernels import KERNELS, Kernel
from streamocc.models.svdd import Svdd
from streamocc.models.svm import Svm


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize(("precision", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
@pytest.mark.parametrize(("width", "count"), [(1, 1), (4, 16), (7, 33), (130, 70)])
def test_an_expansion_agrees_with_scikit_learn_and_rounds_alike_in_any_batch(
    name, precision, tolerance, width, count
):
    random, gamma = np.random.default_rng(0), 0.2 / width
    rows, points = random.normal(size=(50, width)), random.normal(size=(count, width))
    kernel, weights = Kernel.named(name, gamma), random.dirichlet(np.ones(count))
    matrix = pairwise_kernels(rows, points, name, filter_params=True, gamma=gamma)
    expected = matrix @ weights * (gamma if name == "linear" else 1)

    factor, gap = kernel.expand(rows, points.astype(precision), weights)
    np.testing.assert_allclose(factor * np.exp(-gap), expected, atol=tolerance)
    alone = [kernel.expand(row[None], points.astype(precision), weights)[0][0] for row in rows]
    assert alone == factor.tolist()


def test_whole_numbers_count_as_floats_and_a_row_of_another_width_is_refused():
    rows = (np.random.default_rng(0).normal(size=(100, 3)) * 3).astype(int)
    kernel, anomalous = Kernel.named("rbf", 0.05), rows[:, 0] > 0
    for fit in (
        lambda given: Svm.fit(given, anomalous, np.ones(100), kernel),
        lambda given: Svdd.fit(given, kernel, 0.5),
    ):
        np.testing.assert_allclose(fit(rows).score(rows), fit(1.0 * rows).score(1.0 * rows))
        with pytest.raises(ValueError, match="needs 3 features"):
            fit(rows).score(np.ones((1, 4)))
