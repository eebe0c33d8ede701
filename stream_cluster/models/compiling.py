"""Compiles the kernels ahead of their first use."""

import logging

import numpy as np
from numba.core import event

from stream_cluster.models.cobweb import Cobweb
from stream_cluster.models.minibatch import MiniBatchKMeans


class _Notice(event.Listener):
    """Says so when numba first has to compile."""

    given = False

    def on_start(self, event: object) -> None:
        if not self.given:
            self.given = True
            logging.getLogger(__name__).info("Compiling the models. This takes about 20 seconds, once.")

    def on_end(self, event: object) -> None:
        pass


def compile_kernels() -> None:
    """Run both models on a few readings, which loads every kernel from the cache or compiles it."""
    with event.install_listener("numba:compile", _Notice()):
        readings = np.random.default_rng(0).normal(size=(64, 2))
        readings[::2] += 20
        cobweb = Cobweb()
        for model in (cobweb, MiniBatchKMeans()):
            model.label_many(readings)
            model.predict_one({0: 0.0})
        cobweb.infer({0: 0.0})
