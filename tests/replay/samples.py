"""Labelled events, written as files, and scikit-learn's view of their results."""

import duckdb
import pandas as pd
import pytest
from sklearn import metrics

from tests.driver import START
from tests.streams import synthetic


def table(count=1500, seed=0):
    """One event a second."""
    events, truth = synthetic(count, seed)
    frame = pd.DataFrame(events)
    frame.insert(1, "ts", START + 1000 * frame.index)
    return frame.assign(label=list(truth.values()))


def save(frame, path):
    if path.suffix == ".parquet":
        duckdb.connect().from_df(frame).write_parquet(str(path))
    elif ".jsonl" in path.suffixes:
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_csv(path, index=False)
    return path


def assert_agrees_with_sklearn(summary, results, truth):
    judged = [each for each in results if each["status"] == "scored" and each["id"] in truth]
    actual = [truth[each["id"]] for each in judged]
    flags, scores = ([each[field] for each in judged] for field in ("anomaly", "score"))
    (tn, fp), (fn, tp) = metrics.confusion_matrix(actual, flags)
    assert min(tp, fp, fn, tn) > 0
    expected = {
        "events": len(results),
        "scored": sum(each["status"] == "scored" for each in results),
        "flagged": sum(each["anomaly"] for each in results),
        "tp": tp,
        "fp": fp,
        "fn": fn,
        "tn": tn,
        "accuracy": metrics.accuracy_score(actual, flags),
        "precision": metrics.precision_score(actual, flags),
        "recall": metrics.recall_score(actual, flags),
        "f1": metrics.f1_score(actual, flags),
        "roc_auc": metrics.roc_auc_score(actual, scores),
        "average_precision": metrics.average_precision_score(actual, scores),
    }
    assert {name: summary[name] for name in expected} == pytest.approx(expected, abs=1e-12)


def truth_of(frame):
    labelled = frame.dropna(subset="label")
    return dict(zip(labelled["id"], labelled["label"].astype(int), strict=True))
