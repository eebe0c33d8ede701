"""The dashboard as a whole: its variables, rows and annotations."""

import json
from itertools import count
from pathlib import Path

from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard
from grafana_foundation_sdk.models.dashboard import VariableSort

from deploy.grafana.generator import rows
from deploy.grafana.generator.panels import DATA_SOURCE
from deploy.grafana.generator.queries import MODEL, WORKERS, over
from stream_cluster.metrics.catalogue import PREFIX
from stream_cluster.metrics.view import MODELS

JSON_FILE = Path(__file__).parents[1] / "dashboards" / "stream-cluster.json"

# Grafana takes an XY chart with no version for one from before 11.1, and rewrites its options.
_PLUGIN_VERSION = "12.0.0"

_ROWS = {
    "Is it healthy?": rows.health,
    "Which regimes are there?": rows.regimes,
    "How is the mix changing?": rows.mix,
    "Which cluster is drifting, and in which field?": rows.drift,
    "How have the centres moved?": rows.centres,
    "How good are the clusters?": rows.quality,
    "Is the pipeline keeping up?": rows.pipeline,
}
_ROWS_WITHOUT_EVENTS = (rows.quality, rows.pipeline)


def _choice(name: str, label: str, series: str, of: str) -> build.QueryVariable:
    return (
        build.QueryVariable(name)
        .label(label)
        .datasource(DATA_SOURCE)
        .query(f"label_values({series}, {of})")
        # A backtick is the one character that could end a value's place in a query.
        .regex("/^[^`]*$/")
        .allow_custom_value(False)
        .refresh(dashboard.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
    )


def _with_all(variable: build.QueryVariable) -> build.QueryVariable:
    return variable.multi(True).include_all(True).current(dashboard.VariableOption(True, ["All"], ["$__all"]))


def _add_variables(board: build.Dashboard) -> None:
    models = [dashboard.VariableOption(model == MODELS[0], model, model) for model in MODELS]
    # label_values cannot join, so a hidden variable carries the group's workers to the lists of fields.
    centres = PREFIX + 'cluster_centre{instance=~"$instance"}'
    for variable in (
        build.DatasourceVariable("datasource").label("Data source").type("prometheus"),
        _choice("group", "Group", PREFIX + "worker_info", "group"),
        _with_all(_choice("instance", "Workers", WORKERS, "instance")).hide(
            dashboard.VariableHide.HIDE_VARIABLE
        ),
        build.CustomVariable("model")
        .label("Model")
        .values(",".join(MODELS))
        .options(models)
        .current(models[0])
        .allow_custom_value(False),
        _with_all(_choice("field", "Fields", centres, "field")),
        _choice("x", "Map, across", centres, "field"),
        # The reverse order makes the map open on two different fields.
        _choice("y", "Map, up", centres, "field").sort(VariableSort.ALPHABETICAL_DESC),
    ):
        board.with_variable(variable)


def _events(name: str, kinds: str, colour: str, not_on: list[int]) -> build.AnnotationQuery:
    times = over("max_over_time", f"event_timestamp_seconds{{{MODEL}, {kinds}}}", "$__interval")
    return (
        build.AnnotationQuery()
        .name(name)
        .datasource(DATA_SOURCE)
        .expr(f"1000 * max by (kind, id) {times}")
        .step("5s")
        .use_value_for_time(True)
        .title_format("Cluster {{id}}")
        .text_format("{{kind}}")
        .icon_color(colour)
        .filter(build.AnnotationPanelFilter().exclude(True).ids(not_on))
    )


def as_json() -> str:
    board = (
        build.Dashboard("stream-cluster")
        .uid("stream-cluster")
        .description("The operating regimes of your sensors, and how they drift.")
        .tags(["stream-cluster"])
        .time("now-15m", "now")
        .refresh("10s")
        .tooltip(dashboard.DashboardCursorSync.CROSSHAIR)
    )
    _add_variables(board)
    ids, without_events = count(1), []
    for title, row in _ROWS.items():
        board.with_row(build.Row(title).id(next(ids)))
        for panel in row():
            board.with_panel(panel.id(number := next(ids)))
            panel.build().plugin_version = _PLUGIN_VERSION
            if row in _ROWS_WITHOUT_EVENTS:
                without_events.append(number)
    board.annotation(_events("Cluster events", 'kind!="drifted"', "purple", without_events))
    board.annotation(_events("Drift events", 'kind="drifted"', "orange", without_events))
    return json.dumps(board.build(), cls=JSONEncoder, indent=1, ensure_ascii=False) + "\n"
