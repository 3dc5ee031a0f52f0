"""A dense network with no bias terms and no bounded activation, as Deep SVDD needs."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from streamocc.arrays import Floats
from streamocc.models.kernels import Kernel

Layers = list[Floats]
Loss = Callable[[Floats, Floats], tuple[float, Floats]]
"""From a batch's inputs and outputs to the loss and its gradient by the outputs."""

_LEAK = 0.1
_BATCH = 64
_PRODUCT = Kernel.named("linear")


def random_layers(widths: Sequence[int], random: np.random.Generator) -> Layers:
    """Orthogonal weights, which start out keeping as much of the input's geometry as they can."""
    layers = []
    for inputs, outputs in pairwise(widths):
        basis = np.linalg.qr(random.normal(size=(max(inputs, outputs), min(inputs, outputs))))[0]
        layers.append(np.ascontiguousarray(basis if inputs >= outputs else basis.T))
    return layers


def embed(layers: Layers, rows: Floats) -> Floats:
    """The outputs, each row computed alone so that it rounds alike in any batch."""
    return _forward(layers, rows, lambda inputs, weights: _PRODUCT.matrix(inputs, weights.T))[-1]


def gradients(layers: Layers, rows: Floats, loss: Loss, decay: float) -> tuple[float, Layers]:
    """The loss plus (decay / 2) Σ‖W‖², and its gradient by each layer."""
    *inputs, outputs = _forward(layers, rows, np.matmul)
    value, slope = loss(rows, outputs)
    found: Layers = []
    for depth in reversed(range(len(layers))):
        found.insert(0, inputs[depth].T @ slope + decay * layers[depth])
        if depth:
            slope = (slope @ layers[depth].T) * np.where(inputs[depth] > 0, 1.0, _LEAK)
    return value + decay / 2 * sum(float(np.vdot(layer, layer)) for layer in layers), found


def train(
    layers: Layers,
    rows: Floats,
    loss: Loss,
    steps: int,
    rate: float,
    decay: float,
    random: np.random.Generator,
) -> Layers:
    """Adam (Kingma and Ba, 2015) on random batches. The given layers are left as they are."""
    layers = [layer.copy() for layer in layers]
    moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in layers]
    for step in range(1, steps + 1):
        _, found = gradients(layers, rows[random.integers(len(rows), size=_BATCH)], loss, decay)
        stride = rate * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        for layer, gradient, (mean, square) in zip(layers, found, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient * gradient - square)
            layer -= stride * mean / (np.sqrt(square) + 1e-8)
    return layers


def _forward(
    layers: Layers, rows: Floats, product: Callable[[Floats, Floats], Floats]
) -> list[Floats]:
    """The input of each layer, then the output of the last."""
    activations = [rows]
    for layer in layers[:-1]:
        sums = product(activations[-1], layer)
        activations.append(np.maximum(sums, _LEAK * sums))
    return [*activations, product(activations[-1], layers[-1])]
