"""One worker on a backlog of 20 million readings. The broker needs about 6 GB of disk."""

from benchmarks.measuring import print_header, print_row
from benchmarks.rig import Rig
from benchmarks.streams import encoded, readings
from stream_cluster.models.compiling import compile_kernels
from tests.support.broker import local_broker

MILLION = 1_000_000
MILLIONS = 20


def run(_):
    compile_kernels()
    values = encoded(readings(MILLION))
    print_header("Million", "Messages a CPU-second (wall)", "Most resident MB in it")
    with local_broker() as broker:
        rig = Rig(broker.address)
        for _ in range(MILLIONS + 1):  # So that the last million is a backlog like the others.
            rig.send(values)
        with rig.running(rig.worker()) as running:
            running.advance_to(1)
            for million in range(1, MILLIONS + 1):
                running.most_resident = 0
                speed = running.advance_to(million * MILLION)
                print_row(million, speed, f"{running.most_resident / 1e6:.0f}")
