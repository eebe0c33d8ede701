"""Feeds readings to the concept tree, keeps it within its budget, and classifies with it."""

from stream_cluster.arrays import Floats, Ints
from stream_cluster.models.jit import helper, kernel
from stream_cluster.models.learning import CLOCK, LEARNED_AS
from stream_cluster.models.tree import (
    EMPTY,
    GAIN,
    MEAN,
    NONE,
    PRESENT,
    READING,
    ROOT,
    SQUARES,
    Tree,
    best_hosts,
    children_score,
    gather,
    insert,
    joint_score,
    split,
)

SPARE_NODES = 64


@helper
def _prune(tree: Tree, fading: bool) -> None:
    """Make room: the lightest concepts lose their children, and leaves that have faded away go."""
    nodes, head = tree.nodes, tree.head[0]
    least = head["least_share"] * nodes[ROOT]["weight"]
    while head["used"] > 0.75 * head["budget"]:
        for node in range(ROOT + 1, len(nodes)):
            if nodes[node]["parent"] != NONE and nodes[node]["weight"] < least:
                while nodes[node]["child"] != NONE:
                    split(tree, nodes[node]["child"])
                # A tree that never forgets drops a leaf only when nothing else is left to give.
                if nodes[node]["weight"] < least / 32 and (fading or least > nodes[ROOT]["weight"]):
                    _drop_leaf(tree, node)
        for node in range(ROOT, len(nodes)):
            while nodes[node]["child"] != NONE and nodes[nodes[node]["child"]]["sibling"] == NONE:
                split(tree, nodes[node]["child"])
        least *= 1.25


@helper
def _drop_leaf(tree: Tree, node: int) -> None:
    """Remove a leaf, and work out again the concepts above it."""
    above = tree.nodes[node]["parent"]
    if children_score(tree.nodes, above)[1] < 2:
        return
    split(tree, node)
    while above != NONE:
        gather(tree, above, above, NONE)
        above = tree.nodes[above]["parent"]


@helper
def _load_reading(tree: Tree, row: Floats, weight: float) -> None:
    for j in range(tree.stats.shape[2]):
        present = abs(row[j]) < 1e101 and tree.units[GAIN, j] > 0
        tree.stats[READING, PRESENT, j] = weight if present else 0.0
        tree.stats[READING, MEAN, j] = row[j] if present else 0.0
    tree.nodes[READING]["weight"] = weight
    tree.nodes[READING]["score"] = joint_score(tree, READING, EMPTY)


@kernel
def rescore(tree: Tree, factor: float) -> None:
    """Multiply all weights by a factor, and work out every score in today's units."""
    for node in range(ROOT, len(tree.nodes)):
        tree.nodes[node]["weight"] *= factor
        for j in range(tree.stats.shape[2]):
            tree.stats[node, PRESENT, j] *= factor
            tree.stats[node, SQUARES, j] *= factor
        tree.nodes[node]["score"] = joint_score(tree, node, EMPTY)


@kernel
def learn_rows(tree: Tree, rows: Floats) -> int:
    """Insert the rows that a cluster took in. Stops early when a tree with no budget needs more room."""
    head = tree.head[0]
    for i in range(len(rows)):
        if rows[i, LEARNED_AS] < 0:
            continue
        if head["budget"] and head["used"] + 3 > head["budget"]:
            _prune(tree, rows[i, CLOCK] > 0)
        elif not head["budget"] and head["used"] + SPARE_NODES > len(tree.nodes):
            return i
        if rows[i, CLOCK] - head["clock"] > 20:
            rescore(tree, 0.5 ** (rows[i, CLOCK] - head["clock"]))
            head["clock"] = rows[i, CLOCK]
        _load_reading(tree, rows[i], 2.0 ** (rows[i, CLOCK] - head["clock"]))
        insert(tree)
    return len(rows)


@kernel
def classify(tree: Tree, rows: Floats, weight: float, leaves: Ints) -> None:
    """Follow the best partial match from the root down to a leaf, for each row. No concept changes."""
    for i in range(len(rows)):
        _load_reading(tree, rows[i], weight)
        leaves[i] = ROOT
        while tree.nodes[leaves[i]]["child"] != NONE:
            leaves[i] = best_hosts(tree, leaves[i])[0]
