import pytest

from tests.driver import Driver
from tests.replay.samples import assert_agrees_with_sklearn, save, table, truth_of


@pytest.mark.parametrize("name", ["events.csv", "events.jsonl", "events.parquet"])
def test_a_file_gives_the_results_of_its_events_as_messages(cli, name):
    frame = table(9000)
    replayed = cli.replay(save(frame, cli.folder / name))
    assert replayed.results == Driver().send(frame.to_dict("records"))
    assert_agrees_with_sklearn(replayed.summary, replayed.results, truth_of(frame))


def test_rows_with_no_label_are_scored_and_not_judged(cli):
    frame = table(6000)
    frame["label"] = frame["label"].where(frame.index % 3 > 0)
    replayed = cli.replay(save(frame, cli.folder / "events.csv"))
    assert_agrees_with_sklearn(replayed.summary, replayed.results, truth_of(frame))


def test_with_no_labels_the_ratios_are_null(cli):
    frame = table()
    labelled = cli.replay(save(frame, cli.folder / "labelled.csv"))
    bare = cli.replay(save(frame.drop(columns="label"), cli.folder / "bare.csv"))
    assert bare.results == labelled.results
    names = ("accuracy", "precision", "recall", "f1", "roc_auc", "average_precision")
    assert [bare.summary[name] for name in names] == [None] * 6


def test_set_changes_a_setting(cli):
    file = save(table(), cli.folder / "events.csv")
    usual = cli.replay(file)
    eager = cli.replay(file, "--set", "threshold.false_alarm_rate=0.2", "--set", "models=svdd")
    assert eager.summary["flagged"] > 3 * usual.summary["flagged"]
    assert list(eager.results[-1]["scores"]) == ["svdd"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("absent.csv", None, "No such file"),
        ("empty.csv", b"", "no event"),
        ("header.csv", b"id,x\n", "no event"),
        ("broken.parquet", b"id,x\n1,2\n", "cannot read"),
        ("label.csv", b"x,label\n1,0\n2,perhaps\n", "row 2: the label 'perhaps'"),
    ],
)
def test_bad_input_is_refused_in_one_line_and_costs_no_earlier_output(cli, name, content, cause):
    if content is not None:
        (cli.folder / name).write_bytes(content)
    earlier = cli.folder / "results.jsonl"
    earlier.write_text("earlier")
    assert cause in cli.refuse("replay", name, "--results", earlier)
    assert earlier.read_text() == "earlier"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "modles=svdd"], "did you mean models?"),
        (["--label-delay", "soon"], "such as 1000 or 10m"),
        (["--label-share", "0.1"], "needs --label-delay"),
        (["--label-delay", "5", "--label-share", "2"], "from 0 to 1"),
        (["--label-delay", "5m"], "row 1 has no time"),
        (["--results", "events.csv"], "named twice"),
        (["--summary", "absent/summary.json"], "cannot write"),
    ],
)
def test_bad_options_are_refused_in_one_line(cli, options, cause):
    file = save(table(20).drop(columns="ts"), cli.folder / "events.csv")
    assert cause in cli.refuse("replay", file, *options)
