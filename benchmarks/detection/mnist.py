"""ROC-AUC on MNIST with one digit as normal, for Deep SVDD and the kernel SVDD.

python -m benchmarks.detection.mnist FILE.parquet    (columns: split, digit, then the pixels)
"""

import sys

import duckdb
import numpy as np
from sklearn.metrics import roc_auc_score

from streamocc.arrays import one_thread
from streamocc.models.deep_svdd import DeepSvdd
from streamocc.models.kernels import Kernel
from streamocc.models.svdd import Svdd

MODELS = {
    "Deep SVDD, one-class": lambda rows: DeepSvdd.fit(rows),
    "Deep SVDD, soft boundary": lambda rows: DeepSvdd.fit(rows, objective="soft_boundary"),
    "SVDD, RBF kernel": lambda rows: Svdd.fit(rows, Kernel.for_rows("rbf", rows), nu=0.1),
}


def main(path):
    frame = duckdb.read_parquet(path).df()
    training, digits = (frame.pop("split") == "train").to_numpy(), frame.pop("digit").to_numpy()
    pixels = frame.to_numpy(float)
    inputs = {"raw pixels": pixels, "unit length": pixels / np.linalg.norm(pixels, axis=1)[:, None]}
    print(f"| model | {' | '.join(inputs)} |\n|---|---|---|")
    for name, fit in MODELS.items():
        means = []
        for images in inputs.values():
            areas = [
                roc_auc_score(
                    digits[~training] != digit,
                    fit(images[training & (digits == digit)]).score(images[~training]),
                )
                for digit in range(10)
            ]
            means.append(f"{np.mean(areas):.3f}")
        print(f"| {name} | {' | '.join(means)} |", flush=True)


if __name__ == "__main__":
    with one_thread():
        main(sys.argv[1])
