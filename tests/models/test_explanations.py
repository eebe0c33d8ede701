import pickle
from itertools import pairwise

import numpy as np
import pytest

from stream_cluster import Cobweb
from tests.models.streams import draw


@pytest.fixture(scope="module")
def model():
    readings, truth = draw(np.random.default_rng(0), 3000)
    model = Cobweb()
    table = dict(zip(["temp", "pressure", "flow", "rpm"], readings.T, strict=True))
    model.learn_many(table | {"mode": np.array(["idle", "run", "run"])[truth]})
    return model


def test_a_path_narrows_from_the_root_to_the_readings_own_kind(model):
    reading = {"temp": 44.5, "pressure": 104_000}
    path = model.path(reading)
    assert path[0].share == 1
    assert all(upper.share > lower.share for upper, lower in pairwise(path))
    assert path[-1].cluster == model.predict_one(reading)


def test_missing_fields_are_inferred_and_nothing_changes(model):
    before = pickle.dumps(model)
    inferred = model.infer({"flow": 0.068, "rpm": 1340, "pressure": None})
    assert inferred == {
        "temp": pytest.approx(40, abs=1),
        "pressure": pytest.approx(104_025, abs=600),
        "mode": "run",
    }
    whole = {"temp": [40.0, 40.0], "pressure": [1e5, 1e5], "flow": [0.05, 0.05], "rpm": [1450, 1450]}
    assert model.infer_many(whole | {"mode": [None, "idle"]}) == [{"mode": "idle"}, {}]
    assert pickle.dumps(model) == before
    assert Cobweb().infer({"temp": 1}) == {}


def test_norms_give_both_probabilities():
    model = Cobweb(half_life=None)
    for cover, blood in [("fur", "warm"), ("scales", "cold"), ("fur", "warm"), ("feathers", "warm")]:
        model.learn_one({"cover": cover, "blood": blood})
    furry = model.path({"cover": "fur"})[-1]
    norms = {norm.value: (norm.predictability, norm.predictiveness) for norm in furry.norms}
    assert norms == {"fur": (1, 1), "warm": (1, pytest.approx(2 / 3))}


def test_a_summary_says_what_sets_a_cluster_apart(model):
    summaries = {cluster.id: cluster.summary for cluster in model.clusters()}
    assert "temp high: 44.5 ± 0.5 against 41." in summaries[model.predict_one({"temp": 44.5})]
    assert "mode is idle: 100% against 3" in summaries[model.predict_one({"mode": "idle"})]


def test_inferring_while_learning_is_as_if_one_by_one_and_changes_no_label():
    rng = np.random.default_rng(0)
    readings = draw(rng, 900)[0]
    readings[20:][rng.random((880, 4)) < 0.1] = np.nan
    single, batched, expected, inferred, labels = Cobweb(), Cobweb(), [], [], []
    for row in readings.tolist():
        expected.append(single.infer(dict(enumerate(row))))
        single.learn_one(dict(enumerate(row)))
    for part in np.split(readings, [7, 600, 610, 777]):
        batched = pickle.loads(pickle.dumps(batched))
        found, completed = batched.label_and_infer(part)
        inferred, labels = inferred + completed, labels + found.cluster.tolist()
    assert inferred == expected
    assert labels == Cobweb().label_many(readings).cluster.tolist()
