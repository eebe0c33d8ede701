import pytest

from tests.support.faults import run_faults


def test_a_short_fault_run(broker, library):
    restarts = int(hasattr(broker, "process"))
    damage = run_faults(broker, 60_000, kills=3, restarts=restarts, freezes=1, client=library, seed=1)
    assert (damage.lost, damage.duplicated, damage.changed_ids) == (0, 0, 0)
    assert damage.unlearned == pytest.approx(0, abs=200)
