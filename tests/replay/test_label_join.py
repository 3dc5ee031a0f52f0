import tempfile

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamocc.formats.columns import to_events
from streamocc.records import Labels, Texts
from streamocc.replay.label_join import LabelJoin
from streamocc.replay.ledger import ENTRY, Ledger
from tests.driver import settings_with

INPUT = settings_with().input
RECORDS = st.lists(st.tuples(st.integers(0, 4), st.sampled_from([None, False, True])), max_size=30)


@given(RECORDS)
def test_a_label_goes_to_the_latest_event_of_its_id_or_else_the_next(tmp_path_factory, records):
    """A record with no verdict is an event."""
    join, verdicts, latest, early = LabelJoin(tmp_path_factory.mktemp("join")), [], {}, {}
    for time, (name, verdict) in enumerate(records):
        at = np.array([time])
        if verdict is None:
            join.add_events(to_events({"id": [name]}, at, at, None, INPUT)[0])
            latest[name] = len(verdicts)
            verdicts.append(early.pop(name, None))
            continue
        join.add_labels(Labels(Texts.of([name]).hashes, at, np.array([verdict]), at))
        if name in latest:
            verdicts[latest[name]] = verdict
        else:
            early[name] = verdict
    with tempfile.TemporaryFile() as file:
        ledger = Ledger(file, unlabelled_are_normal=False)
        ledger.append(np.zeros(len(verdicts), ENTRY), np.full(len(verdicts), np.nan))
        join.judge(ledger)
        entries = [entry for chunk in ledger.chunks() for entry in chunk]
    assert [each["anomalous"] if each["labelled"] else None for each in entries] == verdicts
