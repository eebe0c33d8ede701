"""Cobweb's concept tree, as kernels over flat arrays.

A concept holds, for each column, the weight of the readings that had it, their mean, and their sum of
squared deviations, all in the sensors' own units. The mean of a nominal column is a probability.
"""

import math
from typing import NamedTuple

from stream_cluster.arrays import Floats, Records
from stream_cluster.models.jit import helper, summing_helper
from stream_cluster.models.table import record_type

# score: the weight times the expected number of fields guessed right. A free node's sibling is the next free.
NODE = record_type("weight score", "parent child sibling")
# clock: when a reading's weight was 1; later ones weigh more, which fades the rest at no cost.
HEAD = record_type("clock least_share", "numeric free used budget add create merge split promote")

NONE = -1
# Fixed places: a concept that stays empty, the reading on its way down, a merge on trial, the root.
EMPTY, READING, TRIAL, ROOT = range(4)
PRESENT, MEAN, SQUARES = range(3)
GAIN, FLOOR = range(2)
ADD, CREATE, MERGE, SPLIT = range(4)
_TIE = 1 + 1e-9


class Tree(NamedTuple):
    head: Records
    nodes: Records
    stats: Floats
    # For each column: what a right guess is worth, and the least variance (the acuity, squared).
    units: Floats


@summing_helper
def joint_score(tree: Tree, a: int, b: int) -> float:
    """The score of the concept that would hold the readings of both a and b."""
    stats, units, numeric, score = tree.stats, tree.units, tree.head[0]["numeric"], 0.0
    for j in range(numeric):
        weight_a, weight_b = stats[a, PRESENT, j], stats[b, PRESENT, j]
        weight, gap = weight_a + weight_b, stats[a, MEAN, j] - stats[b, MEAN, j]
        squares = (stats[a, SQUARES, j] + stats[b, SQUARES, j]) * weight + weight_a * weight_b * gap * gap
        least = units[FLOOR, j] * weight * weight + 1e-300
        score += units[GAIN, j] * weight * weight / math.sqrt(squares if squares > least else least)
    present_a, present_b = stats[a, PRESENT, numeric:], stats[b, PRESENT, numeric:]
    mean_a, mean_b, gain = stats[a, MEAN, numeric:], stats[b, MEAN, numeric:], units[GAIN, numeric:]
    for j in range(len(gain)):
        matches = present_a[j] * mean_a[j] + present_b[j] * mean_b[j]
        score += gain[j] * matches * matches / (present_a[j] + present_b[j] + 1e-300)
    return score


@helper
def category_utility(children_score: float, children: int, parent_score: float, weight: float) -> float:
    return (children_score - parent_score) / weight / children


@helper
def absorb(tree: Tree, node: int, other: int, score: float) -> None:
    """Count another concept's readings into a node, whose new score the caller has worked out."""
    stats = tree.stats
    for j in range(stats.shape[2]):
        share = stats[other, PRESENT, j] / (stats[node, PRESENT, j] + stats[other, PRESENT, j] + 1e-300)
        gap = stats[other, MEAN, j] - stats[node, MEAN, j]
        stats[node, SQUARES, j] += stats[other, SQUARES, j] + stats[node, PRESENT, j] * share * gap * gap
        stats[node, MEAN, j] += share * gap
        stats[node, PRESENT, j] += stats[other, PRESENT, j]
    tree.nodes[node]["weight"] += tree.nodes[other]["weight"]
    tree.nodes[node]["score"] = score


@helper
def copy(tree: Tree, node: int, source: int) -> None:
    for part in range(3):
        for j in range(tree.stats.shape[2]):
            tree.stats[node, part, j] = tree.stats[source, part, j]
    tree.nodes[node]["weight"] = tree.nodes[source]["weight"]
    tree.nodes[node]["score"] = tree.nodes[source]["score"]


@helper
def _attach(nodes: Records, node: int, parent: int) -> None:
    nodes[node]["parent"], nodes[node]["sibling"] = parent, nodes[parent]["child"]
    nodes[parent]["child"] = node


@helper
def _detach(nodes: Records, node: int) -> None:
    parent = nodes[nodes[node]["parent"]]
    if parent["child"] == node:
        parent["child"] = nodes[node]["sibling"]
        return
    before = parent["child"]
    while nodes[before]["sibling"] != node:
        before = nodes[before]["sibling"]
    nodes[before]["sibling"] = nodes[node]["sibling"]


@helper
def create(tree: Tree, parent: int, source: int) -> int:
    """Give a parent a new leaf that is a copy of the source."""
    head = tree.head[0]
    node = int(head["free"])
    head["free"] = tree.nodes[node]["sibling"]
    head["used"] += 1
    copy(tree, node, source)
    tree.nodes[node]["child"] = NONE
    _attach(tree.nodes, node, parent)
    return node


@helper
def merge(tree: Tree, first: int, second: int) -> int:
    """Put two siblings under a new concept."""
    node = create(tree, tree.nodes[first]["parent"], first)
    absorb(tree, node, second, joint_score(tree, node, second))
    for child in (first, second):
        _detach(tree.nodes, child)
        _attach(tree.nodes, child, node)
    return node


@helper
def split(tree: Tree, node: int) -> None:
    """Replace a concept by its children."""
    nodes, head = tree.nodes, tree.head[0]
    _detach(nodes, node)
    while nodes[node]["child"] != NONE:
        child = nodes[node]["child"]
        _detach(nodes, child)
        _attach(nodes, child, nodes[node]["parent"])
    nodes[node]["parent"], nodes[node]["sibling"], nodes[node]["weight"] = NONE, head["free"], 0.0
    head["free"] = node
    head["used"] -= 1


@helper
def gather(tree: Tree, node: int, parent: int, but: int) -> None:
    """Make a node the sum of a parent's children, all but one."""
    copy(tree, node, EMPTY)
    child = tree.nodes[parent]["child"]
    while child != NONE:
        if child != but:
            absorb(tree, node, child, 0.0)
        child = tree.nodes[child]["sibling"]
    tree.nodes[node]["score"] = joint_score(tree, node, EMPTY)


@helper
def children_score(nodes: Records, node: int) -> tuple[float, int]:
    score, count, child = 0.0, 0, nodes[node]["child"]
    while child != NONE:
        score, count, child = score + nodes[child]["score"], count + 1, nodes[child]["sibling"]
    return score, count


@helper
def promote(tree: Tree, node: int) -> bool:
    """Move a concept up beside its parent, if the grandparent's partition gains by it."""
    nodes, parent = tree.nodes, tree.nodes[node]["parent"]
    # With two children, promotion is the split that was weighed on the way down.
    if parent == ROOT or children_score(nodes, parent)[1] < 3:
        return False
    above = nodes[parent]["parent"]
    score, count = children_score(nodes, above)
    gather(tree, TRIAL, parent, node)
    promoted = score - nodes[parent]["score"] + nodes[TRIAL]["score"] + nodes[node]["score"]
    base, weight = nodes[above]["score"], nodes[above]["weight"]
    now = category_utility(score, count, base, weight)
    if category_utility(promoted, count + 1, base, weight) <= max(now * _TIE, 1e-12):
        return False
    copy(tree, parent, TRIAL)
    _detach(nodes, node)
    _attach(nodes, node, above)
    return True


@helper
def best_hosts(tree: Tree, node: int) -> tuple[int, int, float]:
    """The two children that gain most from the reading, and the first one's score with it."""
    nodes, first, second, first_gain, second_gain = tree.nodes, NONE, NONE, -math.inf, -math.inf
    margin, child, score = nodes[READING]["weight"] * 1e-9, nodes[node]["child"], 0.0
    while child != NONE:
        joint = joint_score(tree, child, READING)
        gain = joint - nodes[child]["score"]
        if gain > first_gain + margin:
            first, second, first_gain, second_gain, score = child, first, gain, first_gain, joint
        elif gain > second_gain + margin:
            second, second_gain = child, gain
        child = nodes[child]["sibling"]
    return first, second, score


@helper
def best_operator(tree: Tree, node: int, first: int, second: int, hosted: float) -> int:
    """The operator that leaves a node, which has counted the reading, with the highest category utility."""
    nodes = tree.nodes
    score, count = children_score(nodes, node)
    base, weight, others = nodes[node]["score"], nodes[node]["weight"], score - nodes[first]["score"]
    best, utility = ADD, category_utility(others + hosted, count, base, weight)
    created = category_utility(score + nodes[READING]["score"], count + 1, base, weight)
    if created > max(utility * _TIE, 1e-12):
        best, utility = CREATE, created
    if count > 2:
        copy(tree, TRIAL, first)
        absorb(tree, TRIAL, second, 0.0)
        merged_score = others - nodes[second]["score"] + joint_score(tree, TRIAL, READING)
        merged = category_utility(merged_score, count - 1, base, weight)
        if merged > max(utility * _TIE, 1e-12):
            best, utility = MERGE, merged
    below, grandchildren = children_score(nodes, first)
    if grandchildren:
        # The reading is credited as it would be to the unsplit child, so that both cover the same readings.
        split_score = others + below + hosted - nodes[first]["score"]
        if category_utility(split_score, count - 1 + grandchildren, base, weight) > max(
            utility * _TIE, 1e-12
        ):
            best = SPLIT
    return best


@helper
def insert(tree: Tree) -> None:
    """Cobweb's control loop: sort the reading down from the root, reshaping each level on the way."""
    nodes, head = tree.nodes, tree.head[0]
    node, score = ROOT, joint_score(tree, ROOT, READING)
    while nodes[node]["child"] != NONE:
        absorb(tree, node, READING, score)
        operator = SPLIT
        while operator == SPLIT:
            first, second, score = best_hosts(tree, node)
            roomy = head["used"] + 3 <= len(nodes) - ROOT
            operator = best_operator(tree, node, first, second, score) if roomy else ADD
            if operator == SPLIT:
                head["split"] += 1
                split(tree, first)
        if operator == CREATE:
            head["create"] += 1
            head["promote"] += promote(tree, create(tree, node, READING))
            return
        if operator == MERGE:
            head["merge"] += 1
            node = merge(tree, first, second)
            score = joint_score(tree, node, READING)
        else:
            head["add"] += 1
            node = first
    # A leaf branches if it is heavy enough, and if telling the reading from it gains anything.
    heavy = nodes[node]["weight"] > head["least_share"] * nodes[ROOT]["weight"]
    distinct = nodes[node]["score"] + nodes[READING]["score"] > score * _TIE
    if heavy and distinct and head["used"] + 2 <= len(nodes) - ROOT:
        create(tree, node, node)
        create(tree, node, READING)
    absorb(tree, node, READING, score)
    if node != ROOT:
        head["promote"] += promote(tree, node)
