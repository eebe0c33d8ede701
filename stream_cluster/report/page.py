"""Puts the page together."""

import base64
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from stream_cluster.engine import Engine
from stream_cluster.report import pictures
from stream_cluster.report.colours import NO_CLUSTER, Colours, choose_colours
from stream_cluster.report.groupings import TITLES, Grouping, Study, study
from stream_cluster.report.planes import Plane, choose_planes, ranked_columns, share_in_own_cell
from stream_cluster.report.sampling import Readings
from stream_cluster.report.truth import Truth
from stream_cluster.report.wording import counted, percent, short
from stream_cluster.text import printable
from stream_cluster.tracking.description import Cluster, Nominal, Numeric, rounded

_TREE_DEPTH = 3
_MOST_FIELDS_IN_TABLE = 7
_PAGE_INCHES = 10.5


class Picture(NamedTuple):
    title: str
    svg: bytes
    caption: str


def write_page(source: str, engine: Engine, readings: Readings, truth_field: str | None = None) -> str:
    """The whole page, about the readings of `source`, which `engine` has learned."""
    found = study(engine, readings)
    colours = choose_colours(found.groupings, readings.arrival)
    lead = next(iter(found.groupings.values()))
    ranked = ranked_columns(found.space, lead).tolist()
    fields = list(dict.fromkeys(str(found.space.keys[j][0]) for j in ranked))
    # The model with the most clusters has the most to keep apart.
    finest = max(found.groupings.values(), key=lambda grouping: len(grouping.sizes()))
    planes = choose_planes(found.space, finest, readings.numbers)
    shown_k = len(list(found.groupings.values())[-1].sizes())
    crowded = len(finest.sizes()) > pictures.FEW_CLUSTERS
    inches = _PAGE_INCHES / (1 if crowded else max(len(found.groupings), 2))
    with pictures.house_style():
        drawn = {
            "maps": [(plane, list(_maps(plane, found, colours, len(fields), inches))) for plane in planes],
            "timelines": list(_timelines(engine, readings, found, ranked, colours)),
            "silhouette": found.silhouettes and pictures.draw_silhouettes(found.silhouettes, shown_k),
        }
    return _template().render(
        drawn,
        crowded=crowded,
        source=source,
        readings=readings,
        found=found,
        titles=TITLES,
        colours=colours,
        no_cluster=NO_CLUSTER,
        fields=fields,
        table_fields=fields[:_MOST_FIELDS_IN_TABLE],
        tables={name: _table(engine, name, found) for name in engine.models if name in found.groupings},
        tree=engine.cobweb.concepts(_TREE_DEPTH) if "cobweb" in found.groupings else None,
        truth=readings.truth and Truth.of(readings.truth),
        truth_field=truth_field,
    )


def _maps(
    plane: Plane, found: Study, colours: dict[str, Colours], fields: int, inches: float
) -> Iterator[Picture]:
    for name, grouping in found.groupings.items():
        if grouping.centres is None:
            caption = "Cobweb's clusters can be long or slanted, so they have no straight borders."
        else:
            alone = plane.names[0] if plane.kind == "field" else "these two fields"
            cell = "where it would put a reading" + f" if it went by {alone} alone" * (
                fields > len(plane.columns)
            )
            if plane.kind == "blend":
                cell = "the area nearest to one cluster's centre, as seen in this flat view"
            inside = percent(share_in_own_cell(plane, grouping.centres, grouping))
            caption = f"Each cell is {cell}; {inside} of the dots are in their own cell."
        svg = pictures.draw_map(plane, found.space.sound, grouping, colours[name], inches)
        yield Picture(f"{TITLES[name]}: {counted(len(grouping.sizes()), 'cluster')}", svg, caption)


def _timelines(
    engine: Engine, readings: Readings, found: Study, ranked: list[int], colours: dict[str, Colours]
) -> Iterator[Picture]:
    clock, space = pictures.Clock.of(readings.times, readings.numbers), found.space
    name, final = next(iter(found.groupings.items()))
    grouping, when = final, ""
    if (arrival := readings.arrival.get(name)) and (arrival.cluster >= 0).any():
        grouping, when = Grouping(arrival.cluster, arrival.outlier), " on arrival"
    gone = " (some have since merged or split)"
    when += gone if grouping.sizes().keys() - final.sizes().keys() else ""
    yield Picture(
        f"The mix of clusters ({TITLES[name]})",
        pictures.draw_shares(clock, grouping, colours[name]),
        f"Each band is the share of readings that went to one cluster{when}, "
        "so a band that starts or stops is a regime that came or went.",
    )
    drifts: dict[Any, float] = {}
    for cluster in engine.cobweb.clusters():
        for field in cluster.drifting_fields:
            drifts[field] = max(drifts.get(field, 0), abs(cluster.fields[field].drift))
    if numeric := space.numeric(ranked):
        j = max(numeric, key=lambda j: drifts.get(space.keys[j][0], 0))
        field = short(space.keys[j][0], 32)
        why = "has drifted most" if space.keys[j][0] in drifts else "differs most between clusters"
        yield Picture(
            f"{field}, the field that {why}" if len(numeric) > 1 else field,
            pictures.draw_trend(clock, field, space.rows[:, j], space.sound, grouping, colours[name]),
            "Each dot is a reading, so a stripe of one colour that climbs or falls is a drifting cluster.",
        )


def _table(engine: Engine, name: str, found: Study) -> list[tuple[Cluster, float, bool]]:
    """Each cluster that has readings on the page, its share of them, and whether it is dormant."""
    model, grouping = engine.models[name], found.groupings[name]
    known = {
        each.id: (each, dormant) for dormant in (False, True) for each in model.clusters(dormant=dormant)
    }
    return [
        (known[cluster][0], size / len(grouping.clusters), known[cluster][1])
        for cluster, size in grouping.sizes().items()
        if cluster in known
    ]


def _cell(field: Numeric | Nominal | None) -> str:
    if field is None:
        return ""
    if isinstance(field, Nominal):
        return f"{short(field.value, 24)} {percent(field.probability)}"
    return " ± ".join(f"{Decimal(rounded(each, field.spread)):,}" for each in (field.mean, field.spread))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("stream_cluster", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        cell=_cell,
        counted=counted,
        percent=percent,
        short=short,
        base64=lambda data: base64.b64encode(data).decode(),
    )
    return environment.get_template("page.html")
