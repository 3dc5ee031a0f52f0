"""Deep SVDD (Ruff et al., 2018): a network that draws normal rows towards a fixed centre."""

from functools import partial
from typing import Literal, Self

import msgspec
import numpy as np

from streamocc.arrays import Floats
from streamocc.models.network import Layers, embed, random_layers, train

Objective = Literal["one_class", "soft_boundary"]

_PRETRAINING_RATE = 1e-3
_RATE = 1e-3
_DECAY = 1e-6
_MIN_CENTRE = 0.1  # all-zero weights would reach a centre at the origin
_MIN_CONTRAST = 1.5


class CollapseError(ValueError):
    """The network maps far rows as close to the centre as the rows that it learned."""


class DeepSvdd(msgspec.Struct, frozen=True, tag="deep_svdd"):
    """A row's score is ‖φ(x) − c‖². A share ν of the training rows lie beyond `radius`."""

    mean: Floats
    scale: float
    layers: Layers
    centre: Floats
    radius: float

    @classmethod
    def fit(
        cls,
        rows: Floats,
        nu: float = 0.1,
        objective: Objective = "one_class",
        widths: tuple[int, ...] = (128, 64),
        pretraining_steps: int = 50,
        steps: int = 100,
        seed: int = 0,
    ) -> Self:
        """Pre-train the layers as an autoencoder's first half, fix the centre, and contract."""
        random = np.random.default_rng(seed)
        mean = rows.mean(axis=0)
        scale = float(np.sqrt(((rows - mean) ** 2).sum(axis=1).mean())) or 1.0
        inputs, shape = (rows - mean) / scale, (rows.shape[1], *widths)
        layers = random_layers((*shape, *shape[-2::-1]), random)
        layers = train(
            layers, inputs, reconstruction, pretraining_steps, _PRETRAINING_RATE, _DECAY, random
        )[: len(widths)]

        centre = embed(layers, inputs).mean(axis=0)
        least = _MIN_CENTRE / np.sqrt(len(centre))
        centre = np.copysign(np.maximum(np.abs(centre), least), centre)
        loss = partial(contraction, centre, nu if objective == "soft_boundary" else 1.0)
        layers = train(layers, inputs, loss, steps, _RATE, _DECAY, random)

        scores = cls(mean, scale, layers, centre, 0.0).score(rows)
        model = cls(mean, scale, layers, centre, float(np.sqrt(np.quantile(scores, 1 - nu))))
        far = mean + 8 * scale * random.normal(size=(64, len(mean))) / np.sqrt(len(mean))
        if not np.median(model.score(far)) > _MIN_CONTRAST * np.median(scores):
            raise CollapseError("the network has collapsed: it can't tell far rows from near ones")
        return model

    def score(self, rows: Floats) -> Floats:
        outputs = embed(self.layers, (rows - self.mean) / self.scale)
        return np.asarray(((outputs - self.centre) ** 2).sum(axis=1))


def reconstruction(inputs: Floats, outputs: Floats) -> tuple[float, Floats]:
    errors = outputs - inputs
    return float((errors**2).sum()) / len(errors), 2 * errors / len(errors)


def contraction(centre: Floats, nu: float, _: Floats, outputs: Floats) -> tuple[float, Floats]:
    """R² + (1/ν) mean max(0, d² − R²) at the best R, which is the mean d² of the farthest share ν.

    With ν = 1 it is the one-class objective.
    """
    offsets = outputs - centre
    distances = (offsets**2).sum(axis=1)
    outside = nu * len(distances)
    weights = np.empty(len(distances))
    weights[np.argsort(-distances)] = np.clip(outside - np.arange(len(weights)), 0, 1) / outside
    return float(weights @ distances), 2 * weights[:, None] * offsets
