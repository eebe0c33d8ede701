import random
import uuid
from collections import Counter

import numpy as np
import pytest

from stream_cluster.readings.flattening import Flattened
from stream_cluster.readings.roles import MAX_KNOWN_FIELDS, Roles
from stream_cluster.readings.table import Table
from stream_cluster.settings import Settings


def observe(roles, readings):
    table = Table.from_columns(Flattened(readings).columns, len(readings), {})
    return [roles.features(part, Counter()) for part in roles.observe(table)]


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
    roles = Roles(Settings())
    features = observe(roles, [{"sensor": f"s{i % 3}", name: value(i)} for i in range(40)])
    assert roles.decided[name].kind == kind
    assert (name in features[-1]) == (kind in ("numeric", "nominal"))


def test_a_number_may_carry_its_unit():
    *_, features = observe(
        Roles(Settings()), [{"power": f"{i % 7}.5 kW"} for i in range(33)] + [{"power": "900 W"}]
    )
    np.testing.assert_array_equal(features["power"], [4.5, np.nan])


def test_a_field_may_appear_and_vanish():
    roles = Roles(Settings())
    observe(roles, [{"old": noise(i)} for i in range(64)])
    on_trial, after = observe(roles, [{"new": [" OK", "ok"][i % 2]} for i in range(34)])
    assert list(on_trial) == ["old"]
    assert after["new"] == ["ok", "ok"]
    assert np.isnan(after["old"]).all()


def test_endless_new_fields_do_not_grow_the_state():
    roles = Roles(Settings())
    for start in range(0, 3000, 100):
        observe(roles, [{f"field{i}": 1} for i in range(start, start + 100)])
    assert len(roles.to_state()["evidence"]) == MAX_KNOWN_FIELDS


def fleet(sensors, length, field, name="zq", id_field="sensor", shuffled=False):
    """`field` takes the sensor's number and how many readings it has sent."""
    chance, sent, readings = random.Random(0), Counter(), []
    for i in range(length):
        sensor = chance.randrange(sensors) if shuffled else i % sensors
        sent[sensor] += 1
        readings.append({id_field: 4100 + sensor, "temp": noise(i), name: field(sensor, sent[sensor])})
    return readings


def total(steps):
    chance, totals = random.Random(1), {}

    def field(sensor, turn):
        totals[sensor] = totals.get(sensor, 7919 * sensor) + steps(chance)
        if turn % 90 == 0:
            totals[sensor] = 0
        return totals[sensor]

    return field


@pytest.mark.parametrize(
    ("sensors", "field"),
    [
        (1, total(lambda chance: chance.randint(1, 40))),
        (10, total(lambda chance: chance.randint(0, 40))),
        (2000, total(lambda chance: chance.randint(1, 40))),
        (5, lambda sensor, turn: 3 * sensor + turn // 700),
        (5, lambda sensor, turn: f"hall {'abcde'[sensor]}"),
    ],
)
def test_counters_and_traits_of_a_sensor_never_reach_the_models(sensors, field):
    assert not any("zq" in each for each in observe(Roles(Settings()), fleet(sensors, 13_000, field)))


@pytest.mark.parametrize(
    ("field", "kind"),
    [
        (total(lambda chance: chance.random()), "ignored"),
        (lambda sensor, turn: "ok" if turn < 50 else f"e{sensor}x{turn}", "ignored"),
        (lambda sensor, turn: 20 + sensor + turn / 100, "numeric"),
        (lambda sensor, turn: round(20 + 1.003**turn, 2), "numeric"),
        (lambda sensor, turn: round(400 + turn + 2 * noise(turn)), "numeric"),
        (lambda sensor, turn: 700 * ((sensor + turn // 60) % 3), "numeric"),
    ],
)
def test_roles_are_reviewed(field, kind):
    roles = Roles(Settings())
    observe(roles, fleet(5, 3000, field))
    assert roles.decided["zq"].kind == kind


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_numeric_id_under_a_strange_name_is_the_sensor(shuffled):
    roles = Roles(Settings())
    features = observe(
        roles, fleet(8, 600, lambda sensor, turn: 99 * sensor + turn, "zq", "anlage", shuffled)
    )
    assert not any("anlage" in each for each in features)
    assert (roles.decided["anlage"].kind, roles.decided["zq"].kind) == ("sensor", "ignored")


@pytest.mark.parametrize(
    ("beside", "kind"),
    [({"linkquality": 90}, "ignored"), ({"linkquality": 90, "power": 5}, "numeric"), ({}, "numeric")],
)
def test_voltage_is_judged_by_its_neighbours(beside, kind):
    roles = Roles(Settings())
    observe(roles, [{"voltage": 230 + noise(i), **beside} for i in range(32)])
    assert roles.decided["voltage"].kind == kind


@pytest.mark.parametrize(
    ("usual", "value", "settings", "valid"),
    [
        (20, -127, {}, False),
        (20, float(np.float32(-327.68)), {}, False),
        (900, 65535, {}, False),
        (65_500, 65535, {}, True),
        (20, 85, {}, True),
        (20, 85, {"error_codes": {"x": (85,)}}, False),
        (20, -127, {"error_codes": {"x": ()}}, True),
        (20, 500, {"valid_range": {"x": (-200, 200)}}, False),
    ],
)
def test_error_codes_are_judged_against_the_fields_history(usual, value, settings, valid):
    readings = [{"x": usual + 30 * noise(i)} for i in range(64)] + [{"x": value}]
    *_, features = observe(Roles(Settings(**settings)), readings)
    assert np.isfinite(features["x"][-1]) == valid
