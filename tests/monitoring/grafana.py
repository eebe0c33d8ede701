"""Reads the committed dashboard, and puts its queries to Prometheus as Grafana would."""

import json
import re
from collections import defaultdict

from deploy.grafana.generator.board import JSON_FILE

DASHBOARD = json.loads(JSON_FILE.read_text(encoding="utf-8"))
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}
VARIABLES = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}
ANNOTATIONS = {annotation["name"]: annotation for annotation in DASHBOARD["annotations"]["list"]}
STEP = 0.5


def _any_of(value, escape):
    values = [escape(each) for each in ([value] if isinstance(value, str) else value)]
    return values[0] if len(values) == 1 else f"({'|'.join(values)})"


def _formatted(name, form, value):
    """Grafana's `raw` and `regex` formats, and else the default of its Prometheus data source."""
    if form == "raw" or name.startswith("__"):
        return value
    if form == "regex":
        return _any_of(value, lambda text: re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", text))
    assert form is None
    if VARIABLES[name]["multi"]:
        return _any_of(
            value, lambda text: re.sub(r"[$^*{}[\]+?.()|]", r"\\\\\g<0>", text.replace("\\", "\\" * 4))
        )
    return value.replace("\\", "\\\\").replace("'", "\\\\'")


def interpolate(query, values):
    def replace(match):
        name = match[1] or match[2]
        return _formatted(name, match[3], values[name])

    return re.sub(r"\$([a-z_]+)|\$\{(\w+)(?::(\w+))?\}", replace, query)


def _filled(template, labels):
    return re.sub(r"\{\{(\w+)\}\}", lambda match: labels[match[1]], template)


class Screen:
    """The dashboard over a time range. Variables that are not chosen take their defaults."""

    def __init__(self, prometheus, start, end, **chosen):
        self._prometheus, self._start, self._end = prometheus, start, end
        self.values = {"__interval": f"{STEP * 1000:.0f}ms", "__rate_interval": "2s"}
        self.options = {}
        for name, variable in VARIABLES.items():
            if variable["type"] != "datasource":
                options = self.options[name] = self._options(variable)
                default = options if variable["includeAll"] else next(iter(options), "")
                self.values[name] = chosen.get(name, default)

    def _options(self, variable):
        query = interpolate(variable["query"], self.values)
        if variable["type"] == "custom":
            return query.split(",")
        series, label = re.fullmatch(r"label_values\((.+),\s*(\w+)\)", query).groups()
        found = self._prometheus.get(f"label/{label}/values", **{"match[]": series})
        offered = [value for value in found if re.search(variable["regex"][1:-1], value)]
        return sorted(offered, reverse=variable["sort"] == 2)

    def _range(self, query):
        start = self._end - (self._end - self._start) // STEP * STEP
        return self._prometheus.query_range(interpolate(query, self.values), start, self._end, STEP)

    def _instant(self, target):
        return self._prometheus.query(interpolate(target["expr"], self.values), self._end)

    def results(self, title):
        targets = PANELS[title]["targets"]
        return [self._instant(each) if each["instant"] else self._range(each["expr"]) for each in targets]

    def figure(self, title):
        ((found,), defaults) = self.results(title), PANELS[title]["fieldConfig"]["defaults"]
        if not found:
            return defaults["noValue"]
        ((_, value),) = found
        return defaults["mappings"][0]["options"][f"{value:g}"]["text"] if "mappings" in defaults else value

    def lines(self, title):
        """Each line's values by time, under its legend."""
        lines = [
            (_filled(target["legendFormat"], labels), points)
            for target, found in zip(PANELS[title]["targets"], self.results(title), strict=True)
            for labels, points in found
        ]
        assert len(dict(lines)) == len(lines), "a line is doubled"
        return dict(lines)

    def latest(self, title):
        """The lines that reach the right edge."""
        return {
            name: points[max(points)]
            for name, points in self.lines(title).items()
            if max(points) > self._end - STEP / 2
        }

    def table(self, title):
        """The cells by row and column, from the panel's `groupingToMatrix`."""
        (matrix,) = (t["options"] for t in PANELS[title]["transformations"] if t["id"] == "groupingToMatrix")
        (found,), rows = self.results(title), defaultdict(dict)
        for labels, value in found:
            record = labels | {"Value": value}
            row, column = rows[record[matrix["rowField"]]], record[matrix["columnField"]]
            assert column not in row, "a cell has two values"
            row[column] = record[matrix["valueField"]]
        return dict(rows)

    def paths(self, title):
        """Each cluster's points on a map, in order, as x, y and the size."""
        queries = [{labels["cluster"]: points for labels, points in found} for found in self.results(title)]
        times = [{cluster: list(points) for cluster, points in query.items()} for query in queries]
        assert all(each == times[0] for each in times), "the merged table would have gaps"
        return {
            cluster: [tuple(query[cluster][at] for query in queries) for at in times[0][cluster]]
            for cluster in times[0]
        }

    def events(self, name):
        """Each annotation's title, text and time in seconds."""
        annotation = ANNOTATIONS[name]
        assert annotation["useValueForTime"]
        return {
            (_filled(annotation["titleFormat"], labels), _filled(annotation["textFormat"], labels), ms / 1000)
            for labels, points in self._range(annotation["expr"])
            for ms in points.values()
        }
