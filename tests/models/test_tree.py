import math
import random
from collections import Counter

import numpy as np
import pytest

from stream_cluster import Cobweb
from stream_cluster.models.concepts import ConceptTree
from stream_cluster.models.learning import CONTEXT_WIDTH
from stream_cluster.models.table import COLUMN
from stream_cluster.models.tree import ROOT
from tests.models.reference import PlainCobweb
from tests.models.streams import draw

LEAF = (1, [])
PAIR = (2, [LEAF, LEAF])


def textbook(readings):
    model = Cobweb(max_nodes=None, half_life=None)
    for reading in readings:
        model.learn_one(reading)
    return model


def shape(concept):
    return round(concept.weight), sorted(map(shape, concept.children))


def walk(concept):
    yield concept
    for child in concept.children:
        yield from walk(child)


def test_category_utility_of_a_worked_example():
    # Overall: colour 1/4 + 1/4, size 9/16 + 1/16, so 9/8. Red: 1 + 1. Blue: 1 + 1/2.
    # CU = (1/2 * (2 - 9/8) + 1/2 * (3/2 - 9/8)) / 2 = 5/16.
    things = [("red", "small"), ("blue", "large"), ("red", "small"), ("blue", "small")]
    readings = [{"colour": colour, "size": size} for colour, size in things]
    model = textbook(readings)
    assert shape(model.concepts()) == (4, [(2, []), PAIR])
    assert model.category_utility == pytest.approx(5 / 16)


@pytest.mark.parametrize(
    ("operator", "words", "before", "after"),
    [
        ("add", "cca bcb cca", [LEAF, LEAF], [LEAF, (2, [])]),
        ("create", "babc bbbb bcac", [LEAF, LEAF], [LEAF, LEAF, LEAF]),
        ("merge", "bcc bcb caa bca", [LEAF, LEAF, LEAF], [LEAF, (3, [LEAF, LEAF, LEAF])]),
        ("split", "aaa bbb caa cbc cba", [PAIR, PAIR], [LEAF, PAIR, PAIR]),
        ("promote", "cabb babb abaa bcbc", [LEAF, LEAF, LEAF], [LEAF, LEAF, PAIR]),
    ],
)
def test_the_last_reading_forces_an_operator(operator, words, before, after):
    readings = [dict(enumerate(word)) for word in words.split()]
    earlier, later = textbook(readings[:-1]), textbook(readings)
    assert (shape(earlier.concepts())[1], shape(later.concepts())[1]) == (before, after)
    assert (earlier.tree_counts[operator], later.tree_counts[operator]) == (0, 1)


@pytest.mark.parametrize("seed", range(8))
def test_nominal_readings_grow_the_same_tree_as_plain_cobweb(seed):
    rng, plain = random.Random(seed), PlainCobweb()
    readings = [{j: rng.choice("abc") for j in range(5) if j == 0 or rng.random() < 0.85} for _ in range(150)]
    for reading in readings:
        plain.learn(reading)
    model = textbook(readings)
    assert shape(model.concepts()) == plain.shape()
    assert Counter({name: model.tree_counts[name] for name in plain.operators}) == plain.operators
    assert model.category_utility == pytest.approx(plain.utility([c.readings for c in plain.root.children]))


@pytest.mark.parametrize("seed", range(8))
def test_mixed_readings_grow_the_same_tree_as_plain_cobweb(seed):
    # On the tree itself, since the model keeps changing the scales and plain Cobweb has none.
    rng, plain, tree = random.Random(seed), PlainCobweb(), ConceptTree(budget=None)
    columns = np.ones(4, COLUMN)
    columns["values"] = 0, 0, 2, 2
    for position, values in enumerate((0, 0, 1, 2)):
        tree.add_column(position, values)
    tree.rescale(columns, acuity=0.25)
    for _ in range(80):
        reading = {"x": rng.gauss(rng.choice((0, 9)), 3), "y": rng.gauss(0, 5), "mode": rng.choice("ab")}
        reading.pop(rng.choice(["y", "mode", *"......"]), None)
        plain.learn(reading)
        mode = [reading["mode"] == value if "mode" in reading else math.nan for value in "ab"]
        row = np.array([[reading["x"], reading.get("y", math.nan), *mode, *[0] * CONTEXT_WIDTH]])
        tree.learn(row)

    def tree_shape(node):
        return round(tree.arrays.nodes[node]["weight"]), sorted(map(tree_shape, tree.children(node)))

    assert tree_shape(ROOT) == plain.shape()
    assert tree.category_utility() == pytest.approx(plain.utility([c.readings for c in plain.root.children]))


@pytest.mark.parametrize("max_nodes", [16, 100])
def test_the_budget_holds_and_each_concept_is_the_sum_of_its_children(max_nodes):
    rng, model = np.random.default_rng(0), Cobweb(max_nodes=max_nodes)
    for regimes in [(0, 1), (2, 3), (0, 4)] * 3:
        model.learn_many(draw(rng, 3000, regimes)[0])
        concepts = list(walk(model.concepts()))
        assert len(concepts) == model.tree_counts["nodes"] <= max_nodes
        for concept in (concept for concept in concepts if concept.children):
            assert sum(child.weight for child in concept.children) == pytest.approx(concept.weight)


def test_the_half_life_fades_the_tree_and_none_keeps_everything():
    readings = draw(np.random.default_rng(0), 12_800)[0]
    fading, lasting = Cobweb(half_life=500), Cobweb(half_life=None)
    for model in (fading, lasting):
        model.learn_many(readings)
    assert fading.concepts(depth=0).weight == pytest.approx(500 / math.log(2), rel=0.06)
    assert lasting.concepts(depth=0).weight == pytest.approx(12_800, abs=10)
