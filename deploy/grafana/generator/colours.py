"""A cluster's colour follows from its id alone, so it is the same in every panel and at every time."""

from collections.abc import Iterator

from grafana_foundation_sdk.models import dashboard

_STRONG = "#3d7fd9 #f28a2e #3fa554 #e0474c #9468cf #a9714b #e377b9 #8a929b #c4b82b #22b3c4"
_PALE = "#9dc1f2 #ffc48c #9bdba0 #f7a3a1 #c9b3ea #d6b49a #f6bddf #c5cad0 #e6df8f #97e0e8"
PALETTE = (*_STRONG.split(), *_PALE.split())


def _id_patterns() -> Iterator[tuple[str, str]]:
    """Each colour, with a pattern for the ids that leave its place as the remainder of a division by 20."""
    for place, colour in enumerate(PALETTE):
        tens = r"(\d*[02468])?" if place < 10 else r"\d*[13579]"
        yield f"{tens}{place % 10}", colour


def series_colours(prefix: str) -> Iterator[tuple[str, list[dashboard.DynamicConfigValue]]]:
    """Overrides by pattern, for series that are named by the prefix, a space and the id."""
    for pattern, colour in _id_patterns():
        fixed = dashboard.FieldColor(dashboard.FieldColorModeId.FIXED, colour)
        yield f"/^{prefix} {pattern}$/", [dashboard.DynamicConfigValue("color", fixed)]


def cell_colours() -> list[dashboard.RegexMap]:
    """For a table's column of ids."""
    return [
        dashboard.RegexMap(
            dashboard.DashboardRegexMapOptions(f"/^{pattern}$/", dashboard.ValueMappingResult(color=colour))
        )
        for pattern, colour in _id_patterns()
    ]
