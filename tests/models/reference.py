"""A plain, slow Cobweb, written from the papers. A concept is the list of its readings."""

import math
import statistics
from collections import Counter

TIE = 1 + 1e-9


class Concept:
    def __init__(self, readings, children=()):
        self.readings, self.children = list(readings), list(children)


class PlainCobweb:
    """Numeric fields have a scale of 1. A new child goes first, and ties go to the first and to adding."""

    def __init__(self, acuity=0.25):
        self.root, self.acuity, self.operators = Concept([]), acuity, Counter()

    def expected_guesses(self, readings):
        total = 0.0
        for name in {name for reading in readings for name in reading}:
            values = [reading[name] for reading in readings if name in reading]
            if isinstance(values[0], str):
                right = sum((count / len(values)) ** 2 for count in Counter(values).values())
            else:
                mean = statistics.fmean(values)
                sigma = math.sqrt(statistics.fmean((value - mean) ** 2 for value in values))
                right = 1 / (2 * math.sqrt(math.pi) * max(sigma, self.acuity))
            total += right * len(values) / len(readings)
        return total

    def score(self, readings):
        return len(readings) * self.expected_guesses(readings)

    def utility(self, partition, extra=0.0):
        readings = [reading for part in partition for reading in part]
        return (
            (sum(map(self.score, partition)) + extra - self.score(readings)) / len(readings) / len(partition)
        )

    def learn(self, x):
        node, above = self.root, []
        while node.children:
            node.readings.append(x)
            operator, first, second = self.choose(node, x)
            while operator == "split":
                self.operators["split"] += 1
                node.children.remove(first)
                node.children[:0] = reversed(first.children)
                operator, first, second = self.choose(node, x)
            self.operators[operator] += 1
            above.append(node)
            if operator == "create":
                node.children.insert(0, Concept([x]))
                self.promote(node.children[0], above)
                return
            if operator == "merge":
                others = [child for child in node.children if child not in (first, second)]
                first = Concept(first.readings + second.readings, [second, first])
                node.children = [first, *others]
            node = first
        if (
            node.readings
            and self.score(node.readings) + self.score([x]) > self.score([*node.readings, x]) * TIE
        ):
            node.children = [Concept([x]), Concept(node.readings)]
        node.readings.append(x)
        self.promote(node, above)

    def choose(self, node, x):
        def gain(child):
            return round(self.score([*child.readings, x]) - self.score(child.readings), 9)

        def others(*taken):
            return [child.readings for child in node.children if child not in taken]

        first, second = sorted(node.children, key=gain, reverse=True)[:2]
        options = {"add": self.utility([*others(first), [*first.readings, x]])}
        options["create"] = self.utility([*others(), [x]])
        if len(node.children) > 2:
            options["merge"] = self.utility([*others(first, second), [*first.readings, *second.readings, x]])
        if first.children:
            partition = others(first) + [child.readings for child in first.children]
            credit = self.score([*first.readings, x]) - self.score(first.readings)
            gained = sum(map(self.score, partition)) + credit - self.score(node.readings)
            options["split"] = gained / len(node.readings) / len(partition)
        best = "add"
        for operator, utility in options.items():
            if utility > max(options[best] * TIE, 1e-12):
                best = operator
        return best, first, second

    def promote(self, node, above):
        if len(above) < 2 or len(above[-1].children) < 3:
            return
        parent, grandparent = above[-1], above[-2]
        rest = [reading for child in parent.children if child is not node for reading in child.readings]
        uncles = [child.readings for child in grandparent.children if child is not parent]
        now = self.utility([*uncles, parent.readings])
        if self.utility([*uncles, rest, node.readings]) > max(now * TIE, 1e-12):
            self.operators["promote"] += 1
            parent.readings = rest
            parent.children.remove(node)
            grandparent.children.insert(0, node)

    def shape(self, node=None):
        node = node or self.root
        return len(node.readings), sorted(self.shape(child) for child in node.children)
