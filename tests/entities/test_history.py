"""What a task knows of an event's entities."""

from unittest.mock import patch

import msgspec
import numpy as np
import pandas as pd
import pytest

from streamocc.entities.topics import feature_names
from streamocc.features.compact import expanded
from streamocc.formats.columns import to_events
from streamocc.records import Labels, Step, Texts
from streamocc.state.packing import pack, unpack
from tests.driver import START, Driver
from tests.entities.payments import BOTH, DAY, HOUR, payments

_HORIZONS = {"minute": 60_000, "hour": HOUR, "day": DAY, "month": 30 * DAY}
_LEAST = "labels.max_waiting=50000", "detector.max_entities=100000"


class Cards(Driver):
    def __init__(self, *overrides):
        super().__init__(BOTH, *_LEAST, *overrides)

    def events(self, frame):
        columns = {name: column.tolist() for name, column in frame.items()}
        return to_events(columns, *self.advance(len(frame)), None, self.settings.input)[0]

    def pay(self, frame):
        return self._named(self.watch(self.events(frame), Labels.none())[1])

    def watch(self, events, labels):
        """The outputs, and for each the features that its events were given."""
        entities, features = self.task.entities, []

        def describe(*arguments):
            described = type(entities).describe(entities, *arguments)
            features.append(described.background.features)
            return described

        with patch.object(entities, "describe", describe):
            return self.process(events, labels), features

    def look(self, **fields):
        """The features that such an event would have."""
        events = self.events(pd.DataFrame([fields]))
        background = self.task.entities.describe(events, np.zeros(1, bool)).background
        return self._named([background.features]).iloc[0]

    def settle(self, time):
        """Others' events, until a block has ended."""
        self.pay(pd.DataFrame({"ts": time, "card": "x", "terminal": "x", "amount": [5.0] * 1024}))

    def _named(self, tables):
        return pd.DataFrame(np.vstack(tables), columns=feature_names(self.settings.input.entities))


def one_card(times, **fields):
    return pd.DataFrame({"ts": times, "card": "c", "terminal": "t", "amount": 10.0} | fields)


def test_counts_and_gaps_are_those_of_the_entitys_earlier_events():
    frame = payments(np.random.default_rng(0), 1500, cards=40, days=3)
    found = Cards().pay(frame)
    for field in "card", "terminal":
        ago = frame["ts"].to_numpy()[:, None] - frame["ts"].to_numpy()
        earlier = np.tril(frame[field].to_numpy()[:, None] == frame[field].to_numpy(), -1)
        for name, horizon in _HORIZONS.items():
            counts = (earlier * np.exp(-np.abs(ago) / horizon)).sum(axis=1)
            assert np.allclose(np.expm1(found[f"{field}.{name}"]), counts, 1e-4, 1e-5)
        gaps = frame.groupby(field)["ts"].diff().fillna(365 * DAY) / 1000
        assert np.allclose(100 ** found[f"{field}.since_last"] - 1, gaps, 1e-4)


def test_a_number_is_compared_from_an_entitys_second_event():
    driver = Cards()
    driver.pay(payments(np.random.default_rng(0), 1000))
    driver.pay(one_card([START + 11 * DAY]))
    same, high, low = (
        driver.look(ts=START + 12 * DAY, card="c", amount=amount)["card.0.deviation"]
        for amount in (10, 80, 1)
    )
    assert (same, high > 4, low < 0) == (0, True, True)
    assert np.isnan(driver.look(ts=START + 12 * DAY, card="new", amount=80)["card.0.deviation"])


def test_distinct_partners_are_counted_to_about_a_quarter_and_forgotten_after_a_month():
    driver, sizes = Cards(), {1: 40, 5: 40, 40: 20, 400: 10}
    pairs = [(f"{n}-{card}", t) for n in sizes for card in range(sizes[n]) for t in range(n)]
    frame = pd.DataFrame(pairs, columns=["card", "terminal"]).assign(amount=1.0)
    driver.pay(frame.assign(ts=START + frame.index))
    again = driver.pay(frame.assign(ts=START + HOUR))
    counted = np.expm1(again["card.terminal.distinct"]).groupby(frame["card"]).last()
    errors = np.log(counted / frame.groupby("card").size())
    assert errors.std() < 0.25
    assert abs(errors.mean()) < 0.06
    assert not again["card.terminal.new"].any()
    later = driver.look(ts=START + 29 * DAY, card="400-0", terminal=0)
    assert (later["card.terminal.new"] > 0, round(np.expm1(later["card.terminal.distinct"]))) == (
        1,
        1,
    )


@pytest.mark.parametrize("stray", [1, 7_258_118_400_000])
def test_one_wrong_time_costs_no_history(stray):
    times = START + HOUR * np.arange(20)
    counts = [
        Cards().pay(one_card(np.r_[times[:10], time, times[10:]]))["card.day"].iloc[-1]
        for time in (stray, times[9])
    ]
    assert counts[0] == counts[1]


def test_a_late_event_counts_at_its_own_time():
    times, counts = START + HOUR * np.arange(20), []
    for order in times, np.random.default_rng(0).permutation(times):
        (driver := Cards()).pay(one_card(order))
        counts.append(driver.look(ts=START + DAY, card="c")[["card.hour", "card.day"]])
    assert np.allclose(*counts, 1e-5)


def test_an_entity_is_the_same_as_a_number_or_a_text_and_a_placeholder_is_none():
    cards = [17, "17", 17.0, "n/a", "-", None, ""]
    found = Cards().pay(one_card(START, card=pd.Series(cards, dtype=object), terminal=17))
    assert np.expm1(found["card.month"][:3]).round().tolist() == [0, 1, 2]
    assert found["card.month"][3:].isna().all()


def labelled(labels, *overrides):
    """The features of a terminal whose four payments got these labels, a week late."""
    driver = Cards(*overrides)
    driver.settle(START - 1)
    driver.pay(one_card([START] * 4, id=list("abcd")))
    driver.settle(START + 7 * DAY)
    for label in labels:
        driver.label(
            [label if isinstance(label, dict) else {"id": label[0], "label": int(label[1])}]
        )
        driver.snapshot()
        driver.restart()
    driver.settle(START + 7 * DAY)
    return driver.look(ts=START + 7 * DAY, terminal="t").filter(regex="terminal.*(share|anomal)")


def test_a_late_label_finds_its_entities_and_counts_once():
    plain = labelled(["a1", "b0", "c0"])
    assert plain["terminal.week_share"] == pytest.approx(4 * 1 / 3.5)
    assert labelled(["a1", "a1", "b1", "c0", "b0", "c0", "z1"]).equals(plain)
    assert not labelled(["a1", "a0"]).any()


def test_chargebacks_alone_and_spans_count_too():
    one, two = labelled(["a1"]), labelled(["a1", "b1"])
    assert ((two > one) & (one > 0)).all()
    span = labelled([{"from": START, "to": START, "label": 1}])
    assert span.equals(labelled(["a1", "b1", "c1", "d1"]))


def test_an_audited_event_keeps_its_entities_past_the_cap():
    kept = labelled(["a1"], "labels.max_waiting=1000", "labels.audit_share=1")
    assert kept.equals(labelled(["a1"]))


def run(frame, anomalous, cuts, restarts=0.0, delay=700):
    """Scores and features. Each label comes `delay` events late."""
    driver, random = Cards("detector.max_entities=250"), np.random.default_rng(1)
    events = driver.events(frame)
    labels = Labels(events.ids.hashes, events.arrivals, anomalous, events.offsets + delay)
    driver.snapshot()
    rows = []
    for first, end in zip([0, *cuts], [*cuts, len(frame)], strict=True):
        heard, labels = labels.split(end - 1)
        for output, own in zip(*driver.watch(events[first:end], heard), strict=True):
            rows.append(np.column_stack([output.results.scores, output.results.flagged, own]))
        if random.random() < restarts:
            driver.task.peek(events[end : end + 50])
            if random.random() < 0.5:
                driver.snapshot()
            steps = (msgspec.structs.replace(s, events=s.events.compact()) for s in driver.journal)
            driver.journal = unpack(pack(list(steps)), list[Step])
            driver.restart()
    assert driver.count("entity_evictions")
    return np.nan_to_num(np.vstack(rows), nan=-9)


def test_no_label_counts_before_it_arrives():
    frame = payments(np.random.default_rng(0), 3000)
    anomalous = (frame["terminal"] < "t13").to_numpy()
    honest = run(frame, anomalous, [])
    for first in 500, 1090, 1091:  # the label of event 1,091 is the last of its block
        altered = run(frame, anomalous ^ (np.arange(3000) > first), [])
        differs = (honest != altered)[:, 2:].any(axis=1)
        assert first + 700 < differs.argmax() <= first + 700 + 300
        assert (honest == altered)[: first + 701].all()


def test_polls_peeks_and_restarts_change_nothing():
    random = np.random.default_rng(0)
    frame = payments(random, 3000)
    anomalous = (frame["terminal"] < "t13").to_numpy()
    cuts = sorted({*random.integers(1, 3000, 60).tolist(), *range(1020, 1030)})
    assert (run(frame, anomalous, cuts, restarts=0.25) == run(frame, anomalous, [])).all()


def test_history_outlasts_a_change_of_models_but_not_of_the_entities():
    driver = Cards()
    driver.pay(one_card(START + np.arange(300)))
    driver.snapshot()
    driver.pay(one_card(START + np.arange(300, 310)))
    driver.restart(BOTH, "models=[svdd]")
    assert round(np.expm1(driver.look(ts=START + 400, card="c")["card.month"])) == 310
    for fields in "[terminal]", "[]":
        driver.restart(f"input.entities={fields}")
        assert "input.entities" in driver.said()[-1]
        driver.label([{"id": 305, "label": 1}])
        assert driver.send([{"terminal": "t", "amount": 1}] * 300)[-1]["status"] == "scored"
    assert driver.count("recoveries", "damaged_state") == 0


def test_a_flood_of_new_cards_evicts_neither_regulars_nor_the_other_fields_entities():
    driver, random = Cards("detector.max_entities=1000"), np.random.default_rng(0)
    regulars = one_card(START + np.arange(600), card=np.arange(600) % 200)
    driver.pay(regulars.assign(terminal=np.arange(600) % 450))
    driver.pay(one_card(START + HOUR, card=random.integers(2**60, size=10_000), terminal=None))
    assert driver.task.entities.count == 1000
    assert driver.count("entity_evictions") == 10_000 + 650 - 1000
    again = driver.pay(one_card(START + DAY, card=np.arange(200), terminal=250 + np.arange(200)))
    assert (again["card.month"] > 1).mean() > 0.9
    assert (again["terminal.month"] > 0).mean() > 0.95


def test_a_few_too_many_entities_that_come_in_turn_mostly_keep_their_history():
    driver = Cards("detector.max_entities=1000")
    turns = np.arange(6 * 1050)
    found = driver.pay(one_card(START + 1000 * turns, card=turns % 1050, terminal=None))
    assert (found["card.month"][-1050:] > 0).mean() > 0.85


def test_a_new_entity_inherits_nothing_from_the_one_that_it_evicts():
    driver, frame = Cards("detector.max_entities=16"), payments(np.random.default_rng(0), 1000)
    driver.pay(frame)
    ids = Texts.of(list(range(1000))).hashes
    driver.process(
        driver.events(frame[:0]),
        Labels(ids, np.full(1000, driver.now), np.ones(1000, bool), np.zeros(1000, int)),
    )
    new = driver.pay(one_card(START + 10 * DAY, card=np.arange(400), terminal=np.arange(400)))
    assert not new.filter(regex="month|share|anomal").any(axis=None)
    assert new.filter(regex="deviation").isna().all(axis=None)
    assert (np.expm1(new["card.terminal.distinct"]).round() == 1).all()


def test_an_entity_takes_about_100_bytes_and_no_entities_take_nothing():
    driver = Driver(BOTH)
    driver.send([{"card": n, "terminal": n, "amount": n % 7} for n in range(300)])
    assert 95 < driver.task.entities.nbytes / 10_000_000 < 110
    plain = Driver()
    plain.send([{"amount": n % 7} for n in range(300)])
    assert not [name for name in plain.snapshot() if "entities" in name or "tags" in name]


def test_what_labels_teach_from_keeps_its_columns_when_a_field_goes():
    driver, frame = Cards(), payments(np.random.default_rng(0), 3000)
    found = driver.pay(frame[:300].assign(aa=np.arange(300) % 7 / 2))
    driver.pay(frame[300:])
    assert driver.task.stages.schema.names == ("amount",)
    kept = driver.task.stages.feedback.waiting.find(
        Texts.of([280]).hashes, np.array([START + 280_000])
    ).rows
    assert np.allclose(expanded(kept["scaled"])[0, :-1], found.iloc[280], 0.01, equal_nan=True)
    assert expanded(kept["values"])[0] == pytest.approx([frame["amount"][280]], 0.01)
