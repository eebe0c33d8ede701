"""The PromQL that picks one group's series.

Users' text goes between backticks, where PromQL reads no escapes. Grafana's own escaping for Prometheus
leaves a double quote bare and spoils a single one.
"""

from stream_cluster.metrics.catalogue import PREFIX

MODEL = "model=`${model:raw}`"
WORKERS = PREFIX + "worker_info{group=`${group:raw}`}"
_OTHER_WORKERS = PREFIX + "worker_info{group!=`${group:raw}`}"
_ON = "on (job, instance)"

# A stuck worker goes on showing its old model after another has taken over.
_LEADER = f"bottomk(1, {PREFIX}poll_age_seconds and {_ON} {PREFIX}leader == 1 and {_ON} {WORKERS})"


def of_workers(series: str) -> str:
    """A series of each of the group's workers."""
    return f"({PREFIX}{series} and {_ON} {WORKERS})"


def of_leader(series: str, by: str = "") -> str:
    """A series of the group's leader, with only these labels, so that it outlasts a change of leader."""
    return f"max by ({by}) ({PREFIX}{series} and {_ON} {_LEADER})"


def of_model(name: str, by: str = "", matcher: str = "") -> str:
    return of_leader(f"{name}{{{MODEL}{matcher and ', '}{matcher}}}", by)


def over(function: str, series: str, window: str) -> str:
    """A function of each worker's series over a window, with the workers that left during it.

    An address that served another group in the window is left out: a restarted worker takes any free port.
    """
    ours, others = (f"last_over_time({workers}[{window}])" for workers in (WORKERS, _OTHER_WORKERS))
    return f"({function}({PREFIX}{series}[{window}]) and {_ON} {ours} unless {_ON} {others})"


def per_second(counter: str, by: str = "") -> str:
    return f"sum by ({by}) {over('rate', counter, '$__rate_interval')}"


def lately(counter: str) -> str:
    return f"sum{over('increase', counter, '5m')}"


def column(name: str, by_cluster: str) -> str:
    """A figure of each cluster, as a column of a table."""
    return f'label_replace({by_cluster}, "field", "{name}", "", "")'


def cells() -> str:
    """Each field of each cluster as text, in the label `cell`: `48.1 ± 1.5` or `running (97%)`.

    Text lets numbers and words share one table, and gives each number the decimals that its spread deserves.
    """
    by = "cluster, field"
    centre, spread = of_model("cluster_centre", by), of_model("cluster_spread", by)
    scale = f"10 ^ clamp(-floor(log10({spread} / 3 + abs({centre}) / 1e7)), 0, 12)"
    centres, spreads = (
        f'count_values by ({by}) ("{label}", round({value} * {scale}) / {scale})'
        for label, value in (("centre", centre), ("spread", spread))
    )
    both = f"{centres} * on ({by}) group_left (spread) {spreads}"
    numbers = f'label_join({both}, "cell", " ± ", "centre", "spread")'

    ratio = of_model("cluster_value_ratio", f"{by}, value")
    percents = f'count_values by ({by}, value) ("percent", round(100 * {ratio}))'
    bracketed = f'label_replace({percents}, "percent", "($1%)", "percent", "(.*)")'
    words = f'label_join({bracketed}, "cell", " ", "value", "percent")'
    return f"group by ({by}, cell) ({numbers} or {words})"
