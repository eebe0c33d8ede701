"""The kinds of panel that the dashboard uses."""

from collections.abc import Mapping
from typing import TypeAlias, TypeVar

from grafana_foundation_sdk.builders import common as build
from grafana_foundation_sdk.builders import dashboard as build_dashboard
from grafana_foundation_sdk.builders import prometheus, stat, table, timeseries, xychart
from grafana_foundation_sdk.models import common, dashboard
from grafana_foundation_sdk.models.prometheus import PromQueryFormat
from grafana_foundation_sdk.models.xychart import SeriesMapping, XYShowMode

from deploy.grafana.generator.colours import cell_colours, series_colours

Panel: TypeAlias = stat.Panel | table.Panel | timeseries.Panel | xychart.Panel
_P = TypeVar("_P", stat.Panel, table.Panel, timeseries.Panel, xychart.Panel)

DATA_SOURCE = common.DataSourceRef("prometheus", "${datasource}")
NO_CLUSTERS = "No clusters yet"
NO_READINGS = "No readings"
NO_WORKERS = "No workers"
COLOURED_CELL = common.TableColoredBackgroundCellOptions(common.TableCellBackgroundDisplayMode.BASIC)


def steps(base: str, above: Mapping[float, str] | None = None) -> build_dashboard.ThresholdsConfig:
    limits = [dashboard.Threshold(value, colour) for value, colour in (above or {}).items()]
    return (
        build_dashboard.ThresholdsConfig()
        .mode(dashboard.ThresholdsMode.ABSOLUTE)
        .steps([dashboard.Threshold(None, base), *limits])
    )


def properties(values: Mapping[str, object]) -> list[dashboard.DynamicConfigValue]:
    return [dashboard.DynamicConfigValue(name, value) for name, value in values.items()]


def transformation(name: str, **options: object) -> dashboard.DataTransformerConfig:
    return dashboard.DataTransformerConfig(name, options=options)


def _query(expression: str, name: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(name).datasource(DATA_SOURCE).expr(expression)


def _headed(panel: _P, title: str, description: str, empty: str) -> _P:
    # Without this, a gap in a table or a tooltip would show the text of the empty panel.
    panel.override_by_regexp("/.*/", properties({"noValue": "-"}))
    return panel.title(title).description(description).datasource(DATA_SOURCE).no_value(empty)


def _coloured(panel: _P, prefix: str) -> _P:
    for pattern, colour in series_colours(prefix):
        panel.override_by_regexp(pattern, colour)
    return panel


def _legend() -> build.VizLegendOptions:
    return (
        build.VizLegendOptions()
        .show_legend(True)
        .display_mode(common.LegendDisplayMode.LIST)
        .placement(common.LegendPlacement.BOTTOM)
    )


def _tooltip(mode: common.TooltipDisplayMode) -> build.VizTooltipOptions:
    return build.VizTooltipOptions().mode(mode).sort(common.SortOrder.DESCENDING)


def figure(title: str, description: str, expression: str, unit: str, empty: str) -> stat.Panel:
    """One number, as it is now."""
    return (
        _headed(stat.Panel(), title, description, empty)
        .with_target(_query(expression).instant())
        .unit(unit)
        .thresholds(steps("text"))
        .reduce_options(build.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(common.BigValueGraphMode.NONE)
        .text_mode(common.BigValueTextMode.VALUE)
        .span(3)
        .height(4)
    )


def graph(title: str, description: str, lines: Mapping[str, str], unit: str, empty: str) -> timeseries.Panel:
    """`lines` has each query under its legend."""
    panel = _headed(timeseries.Panel(), title, description, empty)
    for name, (legend, expression) in zip("ABCDEF", lines.items(), strict=False):
        panel.with_target(_query(expression, name).legend_format(legend).range())
    return (
        panel.unit(unit)
        .color_scheme(build_dashboard.FieldColor().mode(dashboard.FieldColorModeId.PALETTE_CLASSIC))
        .line_width(2)
        .legend(_legend())
        .tooltip(_tooltip(common.TooltipDisplayMode.MULTI))
        .span(8)
        .height(8)
    )


def cluster_graph(title: str, description: str, by_cluster: str, unit: str) -> timeseries.Panel:
    """A line for each cluster, in its colour."""
    panel = graph(title, description, {"Cluster {{cluster}}": by_cluster}, unit, NO_CLUSTERS)
    return _coloured(panel, "Cluster")


def listing(title: str, description: str, expression: str, empty: str) -> table.Panel:
    """A row for each series, as it is now."""
    return (
        _headed(table.Panel(), title, description, empty)
        .with_target(_query(expression).format(PromQueryFormat.TABLE).instant())
        .thresholds(steps("text"))
        .min_width(110)
        .span(12)
        .height(8)
    )


def cluster_table(title: str, description: str, expression: str, cell: str = "Value") -> table.Panel:
    """A row for each cluster, and a column for each value of the label `field`."""
    matrix = transformation(
        "groupingToMatrix", rowField="cluster", columnField="field", valueField=cell, emptyValue="null"
    )
    ids = {
        "displayName": "Cluster",
        "unit": "string",
        "mappings": cell_colours(),
        "custom.cellOptions": COLOURED_CELL,
        "custom.align": "center",
        "custom.width": 110,
    }
    return (
        listing(title, description, expression, NO_CLUSTERS)
        .with_transformation(transformation("sortBy", sort=[{"field": "field"}]))
        .with_transformation(matrix)
        .override_by_name("cluster\\field", properties(ids))
        .sort_by([build.TableSortByFieldState().display_name("Cluster")])
    )


def cluster_map(title: str, description: str, x: str, y: str) -> xychart.Panel:
    """The path of each cluster through the variables `x` and `y`. Later points are larger."""
    # Each query has the same points, so that the merged table has no gaps, which would be drawn at zero.
    placed = f"{x} and {y}"
    queries = {"x": placed, "y": f"{y} and {x}", "when": f"0 * ({placed}) + 1000 * time()"}
    panel = _coloured(_headed(xychart.Panel(), title, description, NO_CLUSTERS), "y")
    for name, expression in queries.items():
        panel.with_target(_query(expression, name).format(PromQueryFormat.TABLE).range())

    def named(name: str) -> xychart.MatcherConfig:
        return xychart.MatcherConfig().id("byRegexp").options(f"/^{name} /")

    renames = {f"Value #{name}": name for name in queries}
    series = (
        xychart.XYSeriesConfig()
        .x(xychart.XychartXYSeriesConfigX().matcher(named("x")))
        .y(xychart.XychartXYSeriesConfigY().matcher(named("y")))
        .size(xychart.XychartXYSeriesConfigSize().matcher(named("when")))
    )
    return (
        panel.with_transformation(transformation("merge"))
        .with_transformation(transformation("organize", excludeByName={"Time": True}, renameByName=renames))
        # This gives a frame for each cluster, with fields such as `x 3`, `y 3` and `when 3`.
        .with_transformation(
            transformation("partitionByValues", fields=["cluster"], naming={"asLabels": True})
        )
        .mapping(SeriesMapping.AUTO)
        .series([series])
        .show(XYShowMode.POINTS_AND_LINES)
        .line_width(1)
        .point_size(xychart.XychartFieldConfigPointSize().fixed(5).min(2).max(14))
        .max_data_points(60)
        .unit("none")
        .override_by_regexp("/^x /", properties({"custom.axisLabel": "$x"}))
        .override_by_regexp("/^y /", properties({"custom.axisLabel": "$y"}))
        .override_by_regexp("/^when /", properties({"unit": "dateTimeAsIso"}))
        .legend(_legend())
        .tooltip(_tooltip(common.TooltipDisplayMode.SINGLE))
    )
