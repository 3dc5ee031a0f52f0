from functools import partial

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from streamocc.models import deep_svdd
from streamocc.models.deep_svdd import CollapseError, DeepSvdd, contraction, reconstruction
from streamocc.models.network import gradients, random_layers

CENTRE = np.array([0.3, -0.2, 0.1, 0.4])
LOSSES = {
    "autoencoder": reconstruction,
    "one class": partial(contraction, CENTRE, 1.0),
    "soft boundary": partial(contraction, CENTRE, 0.23),
}


def on_a_plane(count, seed):
    mixing = np.random.default_rng(0).normal(size=(2, 8))
    random = np.random.default_rng(seed)
    return random.normal(size=(count, 2)) @ mixing + random.normal(0, 0.05, size=(count, 8))


@pytest.mark.parametrize("name", LOSSES)
def test_gradients_agree_with_finite_differences(name):
    random = np.random.default_rng(0)
    layers, rows = random_layers((4, 6, 5, 4), random), random.normal(size=(20, 4))
    _, found = gradients(layers, rows, LOSSES[name], 0.01)
    for layer, gradient in zip(layers, found, strict=True):
        for place in np.ndindex(layer.shape):
            losses = []
            for step in (1e-6, -2e-6):
                layer[place] += step
                losses.append(gradients(layers, rows, LOSSES[name], 0.01)[0])
            layer[place] += 1e-6
            assert gradient[place] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=1e-6)


def test_the_soft_boundary_loss_is_the_published_one_at_its_best_radius():
    outputs = np.random.default_rng(0).normal(size=(50, 4))
    distances = ((outputs - CENTRE) ** 2).sum(axis=1)
    published = min(r + np.maximum(distances - r, 0).mean() / 0.23 for r in distances)
    assert contraction(CENTRE, 0.23, None, outputs)[0] == pytest.approx(published)


@pytest.mark.parametrize("objective", ["one_class", "soft_boundary"])
def test_it_finds_rows_that_are_no_farther_out_but_off_the_plane(objective):
    rows, normal = on_a_plane(500, 1), on_a_plane(200, 2)
    odd = np.random.default_rng(3).permuted(normal, axis=0)
    model = DeepSvdd.fit(rows, 0.1, objective)
    probes, truth = np.vstack([normal, odd]), np.arange(400) >= 200
    assert roc_auc_score(truth, (probes**2).sum(axis=1)) < 0.65
    assert roc_auc_score(truth, model.score(probes)) > 0.8
    assert (model.score(rows) > model.radius**2).mean() == pytest.approx(0.1, abs=0.01)


def test_a_collapsed_network_is_refused(monkeypatch):
    monkeypatch.setattr(deep_svdd, "train", lambda layers, *_: [0 * layer for layer in layers])
    with pytest.raises(CollapseError):
        DeepSvdd.fit(on_a_plane(100, 1))
