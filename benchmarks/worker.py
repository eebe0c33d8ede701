"""Each program drains one backlog. All its threads count; its start-up and the broker do not."""

import statistics
import subprocess
import sys
import venv
from pathlib import Path

from benchmarks.measuring import compare, print_comparison_header
from benchmarks.rig import Rig
from benchmarks.streams import encoded, readings
from stream_cluster.models.compiling import compile_kernels
from tests.support.broker import CACHE, local_broker

PEERS = Path(__file__).with_name("peers")
QUIX = "quixstreams==3.28.1"
MESSAGES = 2_000_000
ROUNDS = 3


def quix_python():
    """Quix Streams needs an older confluent-kafka, so it gets an environment of its own."""
    home = CACHE / QUIX.replace("==", "-")
    if not (home / "installed").exists():
        venv.create(home, with_pip=True)
        subprocess.run([home / "bin/python", "-m", "pip", "install", "--quiet", QUIX], check=True)
        (home / "installed").touch()
    return home / "bin/python"


def peer(script, python=sys.executable):
    return lambda *names: [python, PEERS / script, *names]


def drain(rig, command, messages):
    with rig.running(command) as running:
        running.advance_to(1)
        return running.advance_to(messages)


def run(_):
    compile_kernels()
    with local_broker() as broker:
        rig = Rig(broker.address)
        rig.send(encoded(readings(MESSAGES)))
        programs = {
            "ours": (rig.worker(), MESSAGES),
            "bare": (peer("bare.py"), MESSAGES),
            "quix": (peer("quix.py", quix_python()), MESSAGES // 4),
            "kafka-python": (rig.worker("--client=kafka-python"), MESSAGES // 5),
            "tutorial": (peer("tutorial.py"), MESSAGES // 20),
        }
        rounds = [{name: drain(rig, *each) for name, each in programs.items()} for _ in range(ROUNDS)]
    rates = {name: statistics.median_low(each[name] for each in rounds) for name in programs}
    print_comparison_header()
    compare("Worker", rates["ours"], "The tutorial worker", rates["tutorial"])
    compare("Worker", rates["ours"], "Quix Streams, copying", rates["quix"])
    compare("Worker", rates["ours"], "A bare confluent-kafka and msgspec loop", rates["bare"])
    compare(
        "Worker with `--client kafka-python`", rates["kafka-python"], "The tutorial worker", rates["tutorial"]
    )
