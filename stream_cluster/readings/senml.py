"""SenML packs, as in RFC 8428."""

import math
import re
from typing import Any

from stream_cluster.readings.decoding import Document
from stream_cluster.readings.names import TOTAL
from stream_cluster.readings.values import first_value, to_number, to_word

ABSOLUTE_TIME = 2**28  # Smaller times are relative to now.
_KEYS = frozenset(["bn", "bt", "bu", "bv", "bs", "bver", "n", "u", "v", "vs", "vb", "vd", "s", "t", "ut"])

# For each sensor and time: the name, value and JSON text of each record.
Pack = dict[tuple[str | None, float], list[tuple[str, Any, bytes]]]


def is_senml(items: list[Document]) -> bool:
    first = items[0]
    named = isinstance(first.get("bn", first.get("n")), str)
    return named and all(item.keys() <= _KEYS for item in items)


def resolve(records: list[Document], texts: list[bytes], sensor: str | None) -> Pack:
    """Base fields hold for later records too. `sensor` is for records that name none."""
    base: Document = {}
    pack: Pack = {}
    for record, text in zip(records, texts, strict=True):
        base.update((key, value) for key, value in record.items() if key[0] == "b")
        owner, name = (to_word(first_value([each])) or "" for each in (base.get("bn"), record.get("n")))
        if not (owner and name):
            owner, name = re.split(r"[:/](?=[^:/]*$)", ":" + (owner + name).rstrip(":/"))
            owner = owner[1:]
        if "n" not in record and (unit := first_value([record.get("u"), base.get("bu")])):
            owner, name = f"{owner}:{name}".lstrip(":"), str(unit)
        moment = _offset(base.get("bt")) + _offset(record.get("t"))
        value = record.get("v", record.get("vb", record.get("vs")))
        if "v" in record and "bv" in base:
            value = to_number(first_value([value])) + _offset(base["bv"])
        elif value is None and "s" in record:
            name, value = name + TOTAL, record["s"]
        if value is not None:
            pack.setdefault((owner.rstrip(":/") or sensor, moment), []).append((name, value, text))
    return pack


def _offset(value: Any) -> float:
    number = to_number(first_value([value]))
    return 0.0 if math.isnan(number) else number
