"""A time limit for library calls that have none."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from stream_cluster.kafka.interface import CLOSE_TIMEOUT, Retriable

log = logging.getLogger(__name__)
T = TypeVar("T")


def within(seconds: float, call: Callable[[], T]) -> T:
    """Run `call`, and abandon it when time is up. An executor would wait for it at exit."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return result.result(seconds)
    except TimeoutError:
        raise Retriable(f"Kafka did not answer within {seconds:g} seconds.") from None


def clean_up(call: Callable[[], object]) -> None:
    """Try a closing step. If it fails, the broker does the same by itself after a timeout."""
    try:
        within(CLOSE_TIMEOUT, call)
    except Exception as error:
        log.debug("Could not close cleanly: %s", error)
