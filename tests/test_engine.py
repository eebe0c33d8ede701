import json
import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from stream_cluster.engine import Engine
from stream_cluster.errors import UserError
from stream_cluster.messages import Batch
from stream_cluster.settings import Settings
from stream_cluster.simulator import Plant

LENGTH = 1200
quick = settings(max_examples=12, deadline=None, derandomize=True)
cut_points = st.lists(st.integers(0, 80) | st.integers(0, LENGTH), max_size=8)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "b", "a.b", "ts", "sensor", "temp_c", "status"]), inner)
    ),
    max_leaves=8,
)
any_message = st.none() | st.binary(max_size=20) | json_values.map(lambda value: json.dumps(value).encode())


def batch(values, start=0):
    count = len(values)
    offsets = list(range(start, start + count))
    return Batch("readings", 2, offsets, values, [None] * count, [None] * count, [1798881247311] * count)


def dirty_stream(seed):
    """The plant's readings, with faults of every kind and fields that come late."""
    chance = random.Random(seed)
    messages = []
    for number, value in enumerate(Plant(seed=seed, story=LENGTH, pumps=50).take(LENGTH).values):
        reading = json.loads(value) | {"n": number}
        if number > 300 and chance.random() < 0.3:
            reading["oil"] = {"level": chance.random(), "state": chance.choice(["OK", "low", True, 1])}
        if chance.random() < 0.1:
            name = chance.choice(list(reading))
            reading[name] = chance.choice([None, "N/A", float("nan"), str(reading[name]), [1], True, 7])
        other = chance.choice([None, b"{", json.dumps([reading, reading]).encode()])
        messages.append(other if chance.random() < 0.02 else json.dumps(reading).encode())
    return messages


def pieces(messages, cuts):
    return [batch(messages[a:b], a) for a, b in pairwise(sorted([0, *cuts, len(messages)]))]


def published(outcomes):
    return [label for o in outcomes for label in o.labels], [e.encode() for o in outcomes for e in o.events]


def undisturbed(messages):
    return published([Engine(Settings()).process(batch(messages))])


def test_a_label_record_holds_the_reading_and_its_origin():
    messages = [b'{"sensor": "pump-7", "ts": 1798900020, "temp": 21.50}', b'{"temp": 1}']
    first, second = Engine(Settings()).process(batch(messages, start=41)).labels
    assert messages[0] in first
    assert json.loads(first) == {
        "sensor": "pump-7",
        "time": "2027-01-02T14:27:00.000Z",
        "source": {"topic": "readings", "partition": 2, "offset": 41},
        "cobweb": {"cluster": None, "outlier": False, "score": 0},
        "kmeans": {"cluster": None, "outlier": False, "score": 0},
        "reading": json.loads(messages[0]),
    }
    assert json.loads(second)["time"] == "2027-01-02T09:14:07.311Z"


def test_both_models_find_the_plants_regimes():
    _, values, truth = Plant().take(6000)
    labels, events = undisturbed(values)
    for model in ("cobweb", "kmeans"):
        clusters = [json.loads(label)[model]["cluster"] for label in labels[2000:]]
        assert adjusted_rand_score(truth[2000:], clusters) > 0.9
    assert {json.loads(event)["model"] for event in events} == {"cobweb", "kmeans"}


@quick
@given(st.integers(0, 99), cut_points)
def test_batch_cuts_change_nothing(seed, cuts):
    messages, engine = dirty_stream(seed), Engine(Settings())
    assert published([engine.process(piece) for piece in pieces(messages, cuts)]) == undisturbed(messages)


def test_one_message_at_a_time_changes_nothing():
    messages, engine = dirty_stream(0), Engine(Settings())
    assert published([engine.process(p) for p in pieces(messages, range(LENGTH))]) == undisturbed(messages)


@quick
@given(st.integers(0, 99), cut_points, st.integers(1, 4))
def test_restoring_and_replaying_after_every_batch_changes_nothing(seed, cuts, batches_per_snapshot):
    messages, engine = dirty_stream(seed), Engine(Settings())
    saved, journal, outcomes = engine.snapshot(), [], []
    for piece in pieces(messages, cuts):
        outcomes.append(engine.process(piece))
        journal.append(engine.pack_readings(outcomes[-1].readings))
        if len(journal) == batches_per_snapshot:
            saved, journal = engine.snapshot(), []
        engine = Engine.restore(Settings(), saved)
        for entry in journal:
            engine.replay(entry)
    assert published(outcomes) == undisturbed(messages)


@settings(quick, max_examples=100)
@given(st.lists(any_message, min_size=1, max_size=10))
def test_every_message_is_labelled_refused_or_skipped(odd):
    messages = odd * 20 + Plant().take(100).values + odd
    engine = Engine(Settings())
    outcome = engine.process(batch(messages))
    tombstones = [index for index, value in enumerate(messages) if value is None]
    refused = [letter.index for letter in outcome.dead_letters]
    assert sorted([*set(outcome.origins), *refused, *tombstones]) == list(range(len(messages)))
    assert outcome.skipped == len(tombstones)
    assert [json.loads(label)["source"]["offset"] for label in outcome.labels] == list(outcome.origins)
    assert Engine.restore(Settings(), engine.snapshot()).count == len(outcome.labels)


def test_a_model_learned_with_another_k_is_refused():
    with pytest.raises(UserError, match="--k 3"):
        Engine.restore(Settings(), Engine(Settings(k=3)).snapshot())
