import numpy as np
import pytest
from sklearn.metrics.pairwise import pairwise_kernels

from streamocc.models.kernels import KERNELS, Kernel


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
