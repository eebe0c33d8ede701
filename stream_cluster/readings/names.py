"""What a field's name says about it."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

TOTAL = ".cumulative"  # An ending that makes a field a counter.
_LONGEST_NAME = 512  # A longer one is refused later, and must not fill a cache until then.
# Best first. Each is matched against the end of a field's path, in snake case.
_DEVICES = "sensor|device|dev|machine|asset|equipment|entity|node|station|meter|mote|thing"
_SENSOR = (
    re.compile(rf"(^|\.)({_DEVICES})[_.]?(id|name)$"),
    re.compile(r"(^|\.)(sensor|device|machine|asset|equipment|node|station)$|^dev$"),
    re.compile(r"(^|\.)(dev_?eui|serial(_?(number|no))?|mac(_?address)?|imei|(pump|unit|probe)_?id)$"),
    re.compile(rf"(^|\.)({_DEVICES}|unit|pump)_?(no|nr|num|number|code|key|uid|uuid|tag)$"),
)
_TIME = (
    re.compile(r"(^|\.)(event_?time|time_?stamp|ts|date_?time|time|epoch)(_(utc|iso|unix|s|ms|us|ns))?$"),
    re.compile(r"[._](at|timestamp|ts)$|(^|\.)(date|last_(seen|updated|changed))$"),
)
_NEVER_FEATURES = {
    "named like an identifier": re.compile(
        r"(^|[._])(ids?|uuid|guid|eui|serial|hash)$"
        r"|(^|\.)(host(name)?|ip|name|key|(msg|message|row|event)id|dev_?addr)$"
    ),
    "named like a counter": re.compile(
        r"(^|[._])(seq|seqno|sequence|uptime|counter|odometer|f_?cnt|cumulative|elapsed)([._]|$)"
        r"|(^|\.)(row|idx|index|unnamed_0|(message|msg|packet|frame)_(count|no|number))$"
        r"|(^|[._])(boot|reboot|restart|reset|outage)(s|_(count|cnt|no|number))$"
        r"|(^|[._])[km]?wh$"
    ),
    "named like a version": re.compile(r"(^|[._])(fw|firmware|version|specversion)$|(^|\.)(update|ota)\."),
    "radio or transport metadata": re.compile(
        r"(^|[._])(rssi|l?snr|rsrp|rsrq|lqi|link_?quality|spreading_factor|f_?port|airtime|qos|ssid|bssid)([._]|$)"
        r"|(^|\.)(_?meta(data)?|headers?|radio|lora(wan)?|wifi|[rt]x_?(info|metadata)|gateways?|gws|hotspots)\."
    ),
    "a unit, not a measurement": re.compile(r"(^|\.)(units?|uom|unit_of_measure(ment)?)$|_units?$"),
    "named like free text": re.compile(r"(^|[._])(comments?|notes?|remarks?|description|message|msg|text)$"),
}
_STATE = re.compile(
    r"(^|[._])(mode|status|state|stage|phase|step|gear|level|class|type|code|program|recipe)$"
)
_QUANTITY = re.compile(
    r"(^|[._])(temp(erature)?|hum(idity)?|rh|press(ure)?|rpm|speed|current|amps?|volt(s|age)?|power|watts?|k?w"
    r"|flow|level|load|torque|vib(ration)?|freq(uency)?|[km]?hz|co2|voc|pm|lux|light|illuminance|moisture|ph"
    r"|weight|force|position|angle|depth|setpoint|rate|pct|percent|[hk]?pa|bar|psi|c|mm)\d*([._]|$)"
)
_TOTAL = re.compile(
    r"(^|[._])(totals?|totali[sz]er|sum|count|cnt|energy|hours|runtime|cycles|starts|pulses|ticks|lifetime)([._]|$)"
)
_BATTERY = re.compile(r"v?batt?(ery)?(_(level|pct|percent(age)?|low|ok|state))?")
_VOLTAGE = re.compile(r"(batt?(ery)?_)?(voltage|m?v)|vcc|vdd")
_RADIO = re.compile(r"link_?quality|lqi|rssi")
_ELECTRICAL = re.compile(r"(^|_)(current|amps?|power|watts?)(_(a|ma|w|kw))?$")


def snake_case(name: str) -> str:
    return _snake_case(name[:_LONGEST_NAME])


@lru_cache(maxsize=4096)
def _snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name.replace("kWh", "kwh").replace("MWh", "mwh"))
    return re.sub(r"[^\w.]+", "_", spaced).strip("_").lower()


def _finder(patterns: tuple[re.Pattern[str], ...]) -> Callable[[Iterable[str]], list[str]]:
    @lru_cache(maxsize=4096)
    def rank(name: str) -> int:
        return next((i for i, pattern in enumerate(patterns, 1) if pattern.search(snake_case(name))), 0)

    def find(names: Iterable[str]) -> list[str]:
        return sorted(
            (name for name in names if len(name) < _LONGEST_NAME and rank(name)),
            key=lambda name: (rank(name), name.count("."), name),
        )

    return find


sensor_fields = _finder(_SENSOR)
"""Return the names that mean a sensor's id, best first."""
time_fields = _finder(_TIME)
"""Return the names that mean a time, best first."""


def reason_to_ignore(name: str) -> str | None:
    path = snake_case(name)
    return next((reason for reason, pattern in _NEVER_FEATURES.items() if pattern.search(path)), None)


def means_state(name: str) -> bool:
    return _STATE.search(snake_case(name)) is not None


def means_total(name: str) -> bool:
    """Such a field is a counter if it never falls. `particle_count` does fall."""
    return _TOTAL.search(snake_case(name)) is not None


def means_quantity(name: str) -> bool:
    """Such a field is a measurement however steadily it rises."""
    return _QUANTITY.search(snake_case(name)) is not None and not means_total(name)


def means_battery_health(name: str, others: Iterable[str], in_millivolts: bool) -> bool:
    """A battery is the sensor's own unless current or power is measured beside it."""
    parent, _, leaf = snake_case(name).rpartition(".")
    if not (_BATTERY.fullmatch(leaf) or _VOLTAGE.fullmatch(leaf)):
        return False
    paths = (snake_case(other).rpartition(".") for other in others if other != name)
    beside = [other for home, _, other in paths if home == parent]
    wireless = any(map(_RADIO.fullmatch, beside))
    electrical = any(map(_ELECTRICAL.search, beside))
    if _BATTERY.fullmatch(leaf):
        return wireless or not electrical
    return (wireless or any(map(_BATTERY.fullmatch, beside))) and (in_millivolts or not electrical)
