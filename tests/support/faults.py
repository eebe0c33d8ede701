"""Sends readings through workers that are killed and frozen, on a broker that restarts."""

import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from tests.support.fleet import Fleet

# Well past the workers' session timeout of 6 seconds.
FROZEN_SECONDS = 10
STARTING_SECONDS = 5


class Damage(NamedTuple):
    lost: int
    duplicated: int
    # Readings after the warm-up whose id is not the one that their regime had then.
    changed_ids: int
    # Labelled readings less those in the saved clusters. Outliers and an unfinished block are not in them.
    unlearned: int


def run_faults(broker, readings, kills, restarts, freezes, client="confluent-kafka", seed=0, report=print):
    chance = random.Random(seed)
    faults = [_kill] * kills + [_restart_broker] * restarts + [_freeze] * freezes
    chance.shuffle(faults)
    share = readings // (len(faults) + 1)
    with Fleet(broker.address, readings, client=client, seed=seed) as fleet, ThreadPoolExecutor(1) as source:
        for _ in range(2):
            fleet.start()
        fleet.send(readings - share * len(faults))
        fleet.drain()
        warm_up = fleet.sent
        for number, fault in enumerate(faults, 1):
            before, sending = fleet.labelled, source.submit(fleet.send, share, seconds=1.5)
            # Most faults strike at work; the rest at any time, such as in a rebalance or a restore.
            if chance.random() < 0.6:
                fleet.wait_until(lambda before=before: fleet.labelled > before)
            time.sleep(chance.uniform(0, 0.8))
            report(f"{number}/{len(faults)} {fault.__name__[1:]}: {fleet.labelled:,} labelled")
            fault(fleet, broker, chance)
            sending.result()
        fleet.drain()
        time.sleep(3)  # For any duplicate to arrive, and for the leader to learn the last samples.
        return Damage(
            lost=int((fleet.seen == 0).sum()),
            duplicated=int((fleet.seen - 1).clip(0).sum()),
            changed_ids=_changed_ids(fleet, warm_up),
            unlearned=readings - fleet.learned(),
        )


def _kill(fleet, _, chance):
    fleet.kill(chance.choice(fleet.workers))
    for _ in range(chance.randint(1, 3) - len(fleet.workers)):
        fleet.start()


def _restart_broker(fleet, broker, chance):
    # A worker that finds no broker at its very start exits and says so, as it should.
    time.sleep(max(fleet.last_start + STARTING_SECONDS - time.monotonic(), 0))
    broker.process.send_signal(chance.choice([signal.SIGKILL, signal.SIGTERM]))
    broker.stop()
    broker.start()


def _freeze(fleet, _, chance):
    worker = chance.choice(fleet.workers)
    worker.send_signal(signal.SIGSTOP)
    time.sleep(FROZEN_SECONDS)
    worker.send_signal(signal.SIGCONT)


def _changed_ids(fleet, warm_up):
    changed = 0
    for ids in fleet.ids:
        settled = [
            ids[:warm_up][fleet.truth[:warm_up] == regime][-1] for regime in range(fleet.truth.max() + 1)
        ]
        assert len(set(settled) - {-1}) == len(settled), f"the regimes were not told apart: {settled}"
        changed += int((ids[warm_up:] != np.array(settled)[fleet.truth[warm_up:]]).sum())
    return changed
