"""Clusters and concepts drawn for a terminal. Users' text goes in as `Text`, so it is never markup."""

from collections.abc import Sequence
from decimal import Decimal

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from stream_cluster.text import printable
from stream_cluster.tracking.description import Cluster, Concept, Nominal, Numeric, rounded

TITLES = {"cobweb": "Cobweb", "kmeans": "Mini-batch k-means"}
COLOURS = ("cyan", "green", "yellow", "magenta", "blue", "red")
_WIDEST_COLUMN = 32
_MOST_NORMS = 4


def values_table(title: str, clusters: Sequence[Cluster], width: int, with_spread: bool) -> RenderableType:
    """Each cluster's fields in real units. Fields that do not fit the width go on in further tables."""
    if not clusters:
        return Text(f"{title} is warming up.\n")
    ids = [Text(str(cluster.id)) for cluster in clusters]
    shares = [Text(f"{'█' * round(cluster.share * 10)} {cluster.share:4.0%}") for cluster in clusters]
    pages = [[[Text("id"), *ids], [Text("share"), *shares]]]
    for name in dict.fromkeys(name for cluster in clusters for name in cluster.fields):
        # "vibration_mm_s" on two lines makes a narrower column.
        heading = Text(printable(name).replace("_", "\n", 1))
        column = [heading, *(Text(_cell(cluster.fields.get(name), with_spread)) for cluster in clusters)]
        if sum(_width(each) + 1 for each in [*pages[-1], column]) > width:
            pages.append([pages[0][0]])
        pages[-1].append(column)
    parts: list[RenderableType] = [Text(title, "italic")]
    for columns in pages:
        table = Table(box=box.SIMPLE_HEAD, padding=0, show_edge=False)
        for column in columns:
            table.add_column(column[0], justify="right", width=_width(column), overflow="fold")
        for row, cluster in enumerate(clusters, 1):
            table.add_row(*(column[row] for column in columns), style=_colour(cluster.id))
        parts += [table, Text()]
    return Group(*parts)


def summary_table(clusters: Sequence[Cluster]) -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), show_edge=False, pad_edge=False)
    for heading in ("id", "readings", "drift"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("what sets it apart", overflow="fold")
    for cluster in clusters:
        summary = Text(printable(cluster.summary))
        if cluster.drifting_fields:
            summary.append(f"\ndrifting: {printable(', '.join(cluster.drifting_fields))}", "bold")
        cells = str(cluster.id), f"{cluster.size:,}", f"{cluster.drift:.1f}"
        table.add_row(*cells, summary, style=_colour(cluster.id))
    return Group(table, Text())


def concept_tree(root: Concept) -> RenderableType:
    tree = Tree(Text("All recent readings", "bold"))
    branches = [(tree, root)]
    while branches:
        branch, concept = branches.pop()
        for child in sorted(concept.children, key=lambda child: -child.share):
            branches.append((branch.add(_concept_label(child)), child))
    key = "Norms: field = value (P(value | concept), P(concept | value))."
    return Group(tree, Text(key, "dim")) if any(child.norms for child in root.children) else tree


def _concept_label(concept: Concept) -> Text:
    label = Text(overflow="fold")
    nearest = f", nearest to cluster {concept.cluster}" if concept.cluster >= 0 else ""
    label.append(f"{concept.share:.1%}{nearest}", f"bold {_colour(concept.cluster)}")
    label.append(f"\n{printable(concept.summary)}")
    strongest = sorted(concept.norms, key=lambda norm: -norm.predictability * norm.predictiveness)
    if norms := [
        f"{norm.field} = {norm.value} ({norm.predictability:.0%}, {norm.predictiveness:.0%})"
        for norm in strongest[:_MOST_NORMS]
    ]:
        label.append(f"\nnorms: {printable('; '.join(norms))}", "dim")
    return label


def _colour(cluster: int) -> str:
    return COLOURS[cluster % len(COLOURS)]


def _width(column: list[Text]) -> int:
    return min(max(line.cell_len for cell in column for line in cell.split()), _WIDEST_COLUMN)


def _cell(field: Numeric | Nominal | None, with_spread: bool) -> str:
    if field is None:
        return ""
    if isinstance(field, Nominal):
        return f" {printable(str(field.value))}" + (f" {field.probability:.0%}" if with_spread else "")
    mean, spread = (f"{Decimal(rounded(value, field.spread)):,}" for value in (field.mean, field.spread))
    return f" {mean} ± {spread}" if with_spread else f" {mean}"
