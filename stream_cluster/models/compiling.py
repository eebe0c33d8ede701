"""Compiles the kernels ahead of their first use."""

import logging
from typing import Any

import numpy as np
from numba.core import event

from stream_cluster.models.cobweb import Cobweb
from stream_cluster.models.jit import ReadOnlyCache
from stream_cluster.models.labelling import label
from stream_cluster.models.minibatch import MiniBatchKMeans
from stream_cluster.models.table import blank_table, gaps_between


class CompilingNotice(event.Listener):
    """Says so when numba first has to compile."""

    given = False

    def on_start(self, event: Any) -> None:
        if self.given:
            return
        self.given = True
        how_often = "once"
        if isinstance(event.data["dispatcher"]._cache, ReadOnlyCache):
            how_often = "at each start, until NUMBA_CACHE_DIR names a writable folder"
        logging.getLogger(__name__).info("Compiling the models. This takes about 20 seconds, %s.", how_often)

    def on_end(self, event: object) -> None:
        pass


def compile_kernels() -> None:
    """Run both models on a few readings, which loads every kernel from the cache or compiles it."""
    with event.install_listener("numba:compile", CompilingNotice()):
        readings = np.random.default_rng(0).normal(size=(64, 2))
        readings[::2] += 20
        cobweb = Cobweb()
        for model in (cobweb, MiniBatchKMeans()):
            model.label_many(readings)
            model.predict_one({0: 0.0})
        cobweb.infer({0: 0.0})
        # Only a longer stream reaches these.
        table = blank_table(1, 2)
        label(readings[:0], *table)
        gaps_between(table.norms, table.norms)
