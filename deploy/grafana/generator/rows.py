"""The panels of each row."""

from grafana_foundation_sdk.builders.common import GraphThresholdsStyleConfig, StackingConfig
from grafana_foundation_sdk.models import common, dashboard

from deploy.grafana.generator.panels import (
    COLOURED_CELL,
    NO_CLUSTERS,
    NO_READINGS,
    NO_WORKERS,
    Panel,
    cluster_graph,
    cluster_map,
    cluster_table,
    figure,
    graph,
    listing,
    properties,
    steps,
    transformation,
)
from deploy.grafana.generator.queries import (
    MODEL,
    WORKERS,
    cells,
    column,
    lately,
    of_leader,
    of_model,
    of_workers,
    per_second,
)
from stream_cluster.health import STALL_SECONDS
from stream_cluster.tracking.drift import DRIFT_SPREADS

# Where the alerts fire.
FAR_SPREADS = 2
MANY_OUTLIERS = 0.05
MANY_DEAD_LETTERS = 0.01

SPREADS = "suffix: spreads"
PER_SECOND = "suffix:/s"
_OUTLIERS = f"outliers_total{{{MODEL}}}"
_DRIFT = of_model("cluster_drift_spreads", "cluster")
_SHARES = of_model("cluster_share_ratio", "cluster")
_LAGS = f"max by (partition) {of_workers('lag_messages')}"


def _status() -> Panel:
    ready, poll_age, commit_age = map(of_workers, ("ready", "poll_age_seconds", "commit_age_seconds"))
    stuck = f"{poll_age} > {STALL_SECONDS:g} and {ready} == 1"
    # A message on a quiet topic is unread for a moment, so the lag must have lasted.
    unread = "min_over_time(stream_cluster_lag_messages[2m]) > 0"
    blocked = f"{commit_age} > {STALL_SECONDS:g} and on (job, instance) {unread}"
    states = [  # The first that holds is shown.
        ("Stalled", "red", f"({stuck}) or ({blocked})"),
        ("Connecting", "orange", f"{ready} == 0"),
        ("Working", "green", f"{WORKERS} and on () {lately('messages_total')} > 0"),
        ("Quiet", "blue", WORKERS),
    ]
    names = {
        str(code): dashboard.ValueMappingResult(text=name, color=colour, index=code)
        for code, (name, colour, _) in enumerate(states)
    }
    return figure(
        "Status",
        "Quiet means that the workers are well, but no reading has come for five minutes.",
        " or ".join(f"{code} * group({condition})" for code, (*_, condition) in enumerate(states)),
        "none",
        NO_WORKERS,
    ).mappings([dashboard.ValueMap(names)])


def health() -> list[Panel]:
    firing = 'ALERTS{alertstate="firing", alertname=~"StreamCluster.+", group=`${group:raw}`}'
    return [
        _status(),
        figure(
            "Workers ready",
            "Workers that are labelling readings or standing by.",
            f"sum{of_workers('ready')}",
            "none",
            NO_WORKERS,
        ),
        figure(
            "Readings, last 5 min",
            "About how many readings the workers have labelled together.",
            lately("labels_total"),
            "locale",
            NO_READINGS,
        ).decimals(0),
        figure("Waiting", "Messages that no worker has read yet.", f"sum({_LAGS})", "locale", NO_WORKERS),
        figure(
            "Regimes", "Clusters that get readings at present.", of_model("clusters"), "none", NO_CLUSTERS
        ),
        figure(
            "Largest drift",
            "How far the most changed cluster has moved from where it began, in its own standard deviations.",
            of_model("cluster_drift_spreads"),
            SPREADS,
            NO_CLUSTERS,
        )
        .decimals(1)
        .thresholds(steps("text", {FAR_SPREADS: "orange"})),
        figure(
            "Outliers, last 5 min",
            "The share of readings that fitted no cluster.",
            f"{lately(_OUTLIERS)} / ({lately('labels_total')} > 0)",
            "percentunit",
            NO_READINGS,
        )
        .decimals(1)
        .thresholds(steps("text", {MANY_OUTLIERS: "orange"})),
        figure(
            "Unreadable, last 5 min",
            "The share of messages that went to the dead-letter topic.",
            f"{lately('dead_letters_total')} / ({lately('messages_total')} > 0)",
            "percentunit",
            NO_READINGS,
        )
        .decimals(1)
        .thresholds(steps("text", {MANY_DEAD_LETTERS: "red"})),
        listing(
            "Alerts",
            "This group's firing alerts, if Prometheus has loaded stream-cluster's alerts.yml.",
            f"group by (alertname, cause, cluster, instance, severity) ({firing})",
            "No alerts firing",
        )
        .with_transformation(
            transformation(
                "organize", excludeByName={"Time": True, "Value": True}, renameByName={"alertname": "alert"}
            )
        )
        .span(24)
        .height(4),
    ]


def regimes() -> list[Panel]:
    figures = {"Share": _SHARES, "Drift": _DRIFT, "Readings": of_model("cluster_size", "cluster")}
    return [
        cluster_table(
            "What each regime is like",
            "Each field's mean ± its spread (standard deviation) in its own unit, or its commonest word.",
            cells(),
            cell="cell",
        ).span(16),
        cluster_table(
            "Size and drift",
            "Each cluster's drift, all the readings it has taken, and its share of recent ones.",
            " or ".join(column(name, expression) for name, expression in figures.items()),
        )
        .unit("locale")
        .override_by_name("Share", properties({"unit": "percentunit", "decimals": 1}))
        .override_by_name("Drift", properties({"unit": SPREADS, "decimals": 1}))
        .span(8),
    ]


def mix() -> list[Panel]:
    return [
        cluster_graph("Share of readings", "Each cluster's share of recent readings.", _SHARES, "percentunit")
        .stacking(StackingConfig().mode(common.StackingMode.NORMAL).group("A"))
        .fill_opacity(80)
        .line_width(0)
        .min(0)
        .max(1)
        .span(12),
        graph(
            "Change in the mix",
            "The share of recent readings that would have to change cluster to restore the usual mix.",
            {"Change": of_model("share_drift_ratio")},
            "percentunit",
            NO_CLUSTERS,
        )
        .min(0)
        .axis_soft_max(0.5)
        .span(6),
        graph(
            "Outliers",
            "The share of readings that fit no cluster. A burst often comes just before a new regime.",
            {"Outliers": f"{per_second(_OUTLIERS)} / ({per_second('labels_total')} > 0)"},
            "percentunit",
            NO_READINGS,
        )
        .min(0)
        .axis_soft_max(MANY_OUTLIERS)
        .span(6),
    ]


def drift() -> list[Panel]:
    shades = {
        -FAR_SPREADS: "super-light-blue",
        -DRIFT_SPREADS: "transparent",
        DRIFT_SPREADS: "super-light-orange",
        FAR_SPREADS: "orange",
    }
    x, y = (of_model("cluster_centre", "cluster", f"field=`${{{axis}:raw}}`") for axis in "xy")
    return [
        cluster_graph(
            "Drift of each cluster",
            "How far each cluster has moved from where it began. The alert fires above the dashed line.",
            _DRIFT,
            SPREADS,
        )
        .min(0)
        .axis_soft_max(FAR_SPREADS + 0.5)
        .thresholds(steps("transparent", {FAR_SPREADS: "orange"}))
        .thresholds_style(GraphThresholdsStyleConfig().mode(common.GraphThresholdsStyleMode.DASHED))
        .span(12)
        .height(10),
        cluster_map(
            "Map of centres: $y against $x",
            "The path of each cluster's centre, with later points larger. Choose the two fields at the top.",
            x,
            y,
        )
        .span(12)
        .height(10),
        cluster_table(
            "Drift in each field",
            "How far each field has moved, in spreads. Orange rose or changed its word, and blue fell.",
            of_model("cluster_field_drift_spreads", "cluster, field"),
        )
        .unit("none")
        .decimals(1)
        .thresholds(steps("blue", shades))
        .cell_options(COLOURED_CELL)
        .span(24),
    ]


def centres() -> list[Panel]:
    return [
        cluster_graph(
            "Centre: $field",
            "Each cluster's mean of this field, in the field's own unit. A sloping line is drift.",
            of_model("cluster_centre", "cluster", "field=~`${field:regex}`"),
            "none",
        )
        .repeat("field")
        .repeat_direction("h")
        .max_per_row(3)
        .span(24)
    ]


def quality() -> list[Panel]:
    return [
        graph(
            "Separation",
            "The silhouette of each model: near 1 the clusters stand well apart, and near 0 they overlap.",
            {"{{model}}": of_leader("silhouette", "model")},
            "none",
            "Needs two clusters",
        )
        .axis_soft_min(0)
        .max(1),
        graph(
            "Agreement of the two models",
            "The adjusted Rand index: 1 when Cobweb and k-means find the same clusters, and 0 for chance.",
            {"Agreement": of_leader("model_agreement")},
            "none",
            NO_CLUSTERS,
        )
        .axis_soft_min(0)
        .max(1),
        graph(
            "Number of clusters",
            "The clusters that each model has at present.",
            {"{{model}}": of_leader("clusters", "model")},
            "none",
            NO_CLUSTERS,
        )
        .line_interpolation(common.LineInterpolation.STEP_AFTER)
        .decimals(0)
        .min(0),
        graph(
            "How much a cluster tells (Cobweb)",
            "Category utility: how much knowing a reading's cluster says about its fields. Higher is better.",
            {
                "Published clusters": of_leader("published_category_utility"),
                "Top of the tree": of_leader("category_utility"),
            },
            "none",
            NO_CLUSTERS,
        ).axis_soft_min(0),
        graph(
            "Scatter within clusters (k-means)",
            "Inertia: the mean squared distance of readings from their centres, scaled. Lower is tighter.",
            {"Inertia": of_leader("kmeans_inertia")},
            "none",
            NO_CLUSTERS,
        ).min(0),
        graph(
            "Size of the tree (Cobweb)",
            "The concepts and levels in Cobweb's tree. They level off at the tree's budget.",
            {"Concepts": of_leader("tree_nodes"), "Levels": of_leader("tree_depth")},
            "none",
            NO_CLUSTERS,
        )
        .decimals(0)
        .min(0),
    ]


def pipeline() -> list[Panel]:
    buckets = per_second("latency_seconds_bucket", "le")
    panels = [
        graph(
            "Readings labelled",
            "Readings a second, for all workers together and for each.",
            {"All": per_second("labels_total"), "{{instance}}": per_second("labels_total", "instance")},
            PER_SECOND,
            NO_WORKERS,
        ),
        graph(
            "Messages waiting",
            "Unread messages in each partition. If they keep growing, add workers.",
            {"Partition {{partition}}": _LAGS},
            "short",
            NO_WORKERS,
        ).axis_soft_max(10),
        graph(
            "Delay",
            "Time from a message's Kafka timestamp to its label. Ten minutes is the most that it can show.",
            {
                "Typical (median)": f"histogram_quantile(0.5, {buckets}) >= 0",
                "Slowest 1%": f"histogram_quantile(0.99, {buckets}) >= 0",
            },
            "s",
            NO_READINGS,
        ),
        graph(
            "Unreadable messages",
            "Messages a second that went to the dead-letter topic, by reason.",
            {"{{reason}}": f"{per_second('dead_letters_total', 'reason')} > 0"},
            PER_SECOND,
            "None",
        ).show_points(common.VisibilityMode.ALWAYS),
        graph(
            "Invalid values",
            "Error codes and values out of range that the running workers have taken as missing.",
            # A field's series begins with its first count, which a rate would miss.
            {"{{field}}": f"sum by (field) {of_workers('invalid_values_total')}"},
            "short",
            "None",
        ),
        graph(
            "Time since the last commit",
            "For each worker. It grows on a quiet topic, and is a fault only while messages are waiting.",
            {"{{instance}}": f"max by (instance) {of_workers('commit_age_seconds')}"},
            "s",
            NO_WORKERS,
        ),
        graph(
            "Workers",
            "Workers that are running, and those that are ready. One of them should lead.",
            {
                "Running": f"count({WORKERS})",
                "Ready": f"sum{of_workers('ready')}",
                "Leading": f"sum{of_workers('leader')}",
            },
            "none",
            NO_WORKERS,
        ).decimals(0),
        graph(
            "Recoveries",
            "How often the running workers have gone back to their last commit. A recovery loses nothing.",
            {"Recoveries": f"sum{of_workers('recoveries_total')}"},
            "short",
            NO_WORKERS,
        ).axis_soft_max(5),
        graph(
            "Messages lost",
            "Messages that Kafka deleted before the running workers read them. Lengthen the retention.",
            {"Lost": f"sum{of_workers('lost_total')}"},
            "short",
            NO_WORKERS,
        ).axis_soft_max(5),
    ]
    return [panel.min(0) for panel in panels]
