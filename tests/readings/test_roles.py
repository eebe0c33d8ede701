import random
import uuid

import numpy as np
import pytest

from stream_cluster.readings.roles import MAX_KNOWN_FIELDS, Roles
from stream_cluster.readings.table import Table


def observe(roles, readings):
    table = Table.from_documents(readings, [None] * len(readings))
    return [roles.features(part) for part in roles.observe(table)]


def noise(i):
    return random.Random(i).gauss(0, 1)


@pytest.mark.parametrize(
    ("name", "value", "kind"),
    [
        ("temp", noise, "numeric"),
        ("temp", lambda i: "N/A" if i % 5 == 0 else f"{noise(i):.2f}", "numeric"),
        ("temp", lambda i: "ERR" if i % 5 == 0 else noise(i), "numeric"),
        ("warming", lambda i: 20 + i / 10, "numeric"),
        ("co2", lambda i: round(400 + 5 * i + 2 * noise(i)), "numeric"),
        ("cycle_time", lambda i: 12 + noise(i), "numeric"),
        ("particle_count", lambda i: round(50 + 9 * noise(i)), "numeric"),
        ("carrier_hz", lambda i: 2.4e9 + 1e3 * noise(i), "numeric"),
        ("humid", noise, "numeric"),
        ("light", lambda i: 0, "numeric"),
        ("status", lambda i: ["ok", "low oil"][i % 2], "nominal"),
        ("mode", lambda i: f"mode-{i % 3}", "nominal"),
        ("door_open", lambda i: i % 2 == 0, "nominal"),
        ("machine", lambda i: 3100 + i % 3, "sensor"),
        ("Device ID", lambda i: f"{i:05}", "sensor"),
        ("pump", lambda i: f"p-{i % 4}", "sensor"),
        ("id", lambda i: i % 4, "sensor"),
        ("epoch_ms", lambda i: 1798900478250 + i, "time"),
        ("t", lambda i: 1798900478 + i // 10, "time"),
        ("Datum", lambda i: f"02.01.2027 09:{i:02}", "time"),
        ("when", lambda i: "01/02/2027", "ignored"),
        ("Time (s)", lambda i: i / 10, "ignored"),
        ("id", lambda i: i, "ignored"),
        ("seq", lambda i: round(1e6 * noise(i)), "ignored"),
        ("n", lambda i: 500 + i, "ignored"),
        ("sent", lambda i: 1000 * (i % 3) + i // 3, "ignored"),
        ("energy_kWh", lambda i: 15230.7 + i / 7, "ignored"),
        ("fw", lambda i: "2.10", "ignored"),
        ("trace", lambda i: str(uuid.UUID(int=i)), "ignored"),
        ("log", lambda i: "checked by the night shift", "ignored"),
    ],
)
def test_a_field_gets_its_role(name, value, kind):
    roles = Roles()
    features = observe(roles, [{"sensor": f"s{i % 3}", name: value(i)} for i in range(40)])
    assert roles.decided[name].kind == kind
    assert (name in features[-1]) == (kind in ("numeric", "nominal"))


def test_a_number_may_carry_its_unit():
    *_, features = observe(Roles(), [{"power": f"{i % 7}.5 kW"} for i in range(33)] + [{"power": "900 W"}])
    np.testing.assert_array_equal(features["power"], [4.5, np.nan])


def test_a_field_may_appear_and_vanish():
    roles = Roles()
    observe(roles, [{"old": noise(i)} for i in range(64)])
    on_trial, after = observe(roles, [{"new": [" OK", "ok"][i % 2]} for i in range(34)])
    assert list(on_trial) == ["old"]
    assert after["new"] == ["ok", "ok"]
    assert np.isnan(after["old"]).all()


def test_endless_new_fields_do_not_grow_the_state():
    roles = Roles()
    for start in range(0, 3000, 100):
        observe(roles, [{f"field{i}": 1} for i in range(start, start + 100)])
    assert len(roles.to_state()["trials"]) == MAX_KNOWN_FIELDS
