"""The adjusted Rand index (ARI) of each model against known classes.

One pass in file order, with default settings: predict, then learn. The score is the mean ARI over whole
windows of 1,000 rows, without the first and any that holds one class. A set under 2,000 rows is learned
whole and then predicted, for one ARI. Offline k-means sees every set whole before it predicts.
"""

import random
from functools import partial

import numpy as np
from concept_formation.cobweb import CobwebTree
from concept_formation.cobweb3 import Cobweb3Tree
from river import cluster
from sklearn import cluster as sklearn_cluster
from sklearn.metrics import adjusted_rand_score

from benchmarks.classics import fit_peer, path_to, run_checks
from benchmarks.datasets import from_folder, shipped
from benchmarks.measuring import batches, print_header, print_row
from stream_cluster import Cobweb, MiniBatchKMeans

WINDOW = 1000
SEEDS = range(3)
PREFIX = 3000  # concept_formation learns a few hundred rows a second.
SKLEARN_BATCH = 256


def is_short(rows):
    return len(rows) < 2 * WINDOW


def score(classes, labels):
    classes = classes[: len(labels)]
    if is_short(labels):
        return adjusted_rand_score(classes, labels)
    windows = [slice(start, start + WINDOW) for start in range(WINDOW, len(labels) - WINDOW + 1, WINDOW)]
    scores = [adjusted_rand_score(classes[w], labels[w]) for w in windows if len(set(classes[w])) > 1]
    return np.mean(scores) if scores else np.nan


def ours(model, data):
    labels = model.label_many(data.features).cluster
    return model.label_many(data.features, learn=False).cluster if is_short(labels) else labels


def one_pass(rows, learn, predict):
    labels = []
    for row in rows:
        if not is_short(rows):
            labels.append(predict(row))
        learn(row)
    return labels or list(map(predict, rows))


def river(model, data):
    rows = [dict(enumerate(row)) for row in data.matrix().tolist()]
    return one_pass(rows, model.learn_one, model.predict_one)


def offline_kmeans(data, seed):
    return sklearn_cluster.KMeans(data.k, n_init=10, random_state=seed).fit_predict(data.matrix())


def sklearn_minibatch(data, seed):
    model, rows, labels = sklearn_cluster.MiniBatchKMeans(data.k, random_state=seed), data.matrix(), []
    for block in batches(rows, max(SKLEARN_BATCH, data.k)):
        labels += model.predict(block).tolist() if labels else [-1] * len(block)
        model.partial_fit(block)
    return model.predict(rows) if is_short(rows) else labels


def concept_formation(data, seed):
    """Its clusters are the root's children."""
    random.seed(seed)
    tree = Cobweb3Tree() if data.features.select_dtypes("number").shape[1] else CobwebTree()
    cases = data.cases(standardise=True)[:PREFIX]
    return one_pass(cases, partial(fit_peer, tree), lambda case: path_to(tree.categorize(case))[:2][-1])


# Each labels a set from a seed. One that is slow, or takes no seed, runs once.
CONTENDERS = {
    "`Cobweb()`": (SEEDS, lambda data, seed: ours(Cobweb(seed=seed), data)),
    "`MiniBatchKMeans(k)`": (SEEDS, lambda data, seed: ours(MiniBatchKMeans(data.k, seed=seed), data)),
    "`MiniBatchKMeans()`": (SEEDS, lambda data, seed: ours(MiniBatchKMeans(seed=seed), data)),
    "Offline KMeans(k)": (SEEDS, offline_kmeans),
    "scikit-learn MiniBatchKMeans(k)": (SEEDS, sklearn_minibatch),
    "River KMeans(k)": (
        SEEDS,
        lambda data, seed: river(cluster.KMeans(data.k, halflife=0.05, seed=seed), data),
    ),
    f"concept_formation, first {PREFIX:,}": ([0], concept_formation),
    "River DBSTREAM": ([0], lambda data, _: river(cluster.DBSTREAM(), data)),
}


def run(arguments):
    sets = from_folder(arguments.data) if arguments.data else shipped()
    print_header("Set", "Rows", "k", *CONTENDERS)
    table = []
    for name, data in sets.items():
        scores = [
            np.mean([score(data.classes, label(data, seed)) for seed in seeds])
            for seeds, label in CONTENDERS.values()
        ]
        table.append(scores)
        print_row(name, f"{len(data.classes):,}", data.k, *(f"{each:.2f}" for each in scores))
    print_row("Mean", "", "", *(f"{mean:.3f}" for mean in np.nanmean(table, axis=0)))
    run_checks(sets)
