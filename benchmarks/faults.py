from benchmarks.measuring import print_header, print_row
from tests.support.broker import local_broker
from tests.support.faults import run_faults


def run(_):
    with local_broker() as broker:
        damage = run_faults(broker, 1_000_000, kills=50, restarts=3, freezes=3)
    print_header("Lost", "Duplicated", "Readings with a changed id", "Readings not in the clusters' sizes")
    print_row(*damage)
    if any(damage[:3]):
        raise SystemExit("The guarantee was broken.")
