"""What a field's name says about it."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

# Best first. Each is matched against the end of a field's path, in snake case.
_DEVICES = "sensor|device|dev|machine|asset|equipment|entity|node|station|meter|mote|thing"
_SENSOR = (
    re.compile(rf"(^|\.)({_DEVICES})[_.]?(id|name)$"),
    re.compile(r"(^|\.)(sensor|device|machine|asset|equipment|node|station)$"),
    re.compile(r"(^|\.)(dev_?eui|serial(_?(number|no))?|mac(_?address)?|imei|(pump|unit|probe)_?id)$"),
)
_TIME = (
    re.compile(r"(^|\.)(event_?time|time_?stamp|ts|date_?time|time|epoch)(_(utc|iso|unix|s|ms|us|ns))?$"),
    re.compile(r"[._](at|timestamp|ts)$|(^|\.)(date|last_(seen|updated|changed))$"),
)
_NEVER_FEATURES = {
    "named like an identifier": re.compile(
        r"(^|[._])(ids?|uuid|guid|eui|serial|hash)$|(^|\.)(host(name)?|ip|name|key|(msg|message|row|event)id)$"
    ),
    "named like a counter": re.compile(
        r"(^|[._])(seq|seqno|sequence|uptime|counter|odometer|f_?cnt|cumulative|elapsed)([._]|$)"
        r"|(^|\.)(row|idx|index|unnamed_0|(boot|reboot|restart|message|msg|packet|frame)_(count|no|number))$"
        r"|(^|[._])[km]?wh$"
    ),
    "named like a version": re.compile(r"(^|[._])(fw|firmware|version|specversion)$"),
    "named like free text": re.compile(r"(^|[._])(comments?|notes?|remarks?|description|message|msg|text)$"),
}
_STATE = re.compile(
    r"(^|[._])(mode|status|state|stage|phase|step|gear|level|class|type|code|program|recipe)$"
)


@lru_cache(maxsize=4096)
def _snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name.replace("kWh", "kwh").replace("MWh", "mwh"))
    return re.sub(r"[^\w.]+", "_", spaced).strip("_").lower()


def _finder(patterns: tuple[re.Pattern[str], ...]) -> Callable[[Iterable[str]], list[str]]:
    @lru_cache(maxsize=4096)
    def rank(name: str) -> int:
        return next((i for i, pattern in enumerate(patterns, 1) if pattern.search(_snake_case(name))), 0)

    def find(names: Iterable[str]) -> list[str]:
        return sorted(filter(rank, names), key=lambda name: (rank(name), name.count("."), name))

    return find


sensor_fields = _finder(_SENSOR)
"""Return the names that mean a sensor's id, best first."""
time_fields = _finder(_TIME)
"""Return the names that mean a time, best first."""


def reason_to_ignore(name: str) -> str | None:
    path = _snake_case(name)
    return next((reason for reason, pattern in _NEVER_FEATURES.items() if pattern.search(path)), None)


def means_state(name: str) -> bool:
    return _STATE.search(_snake_case(name)) is not None
