"""Messages in, label records out. It does no I/O, and the worker, `demo` and `label` all share it.

The same readings in the same order give the same labels, however they are cut into batches and wherever a
snapshot and restore falls.
"""

from stream_cluster.engine.core import Engine
from stream_cluster.engine.outcome import Outcome

__all__ = ["Engine", "Outcome"]
