"""Sets with known classes: from a folder, or those that packages ship."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from concept_formation.datasets import load_congressional_voting
from river import datasets as river_sets
from sklearn import datasets as sklearn_sets


class Dataset(NamedTuple):
    features: pd.DataFrame
    classes: np.ndarray

    @classmethod
    def of(cls, frame, label="label"):
        return cls(frame.drop(columns=label), frame[label].astype(str).to_numpy(str))

    @property
    def k(self):
        return len(set(self.classes))

    def matrix(self):
        """What the peers get: standardised numbers, and a 0 or 1 for each nominal value."""
        numbers = self.features.select_dtypes("number")
        scaled = ((numbers - numbers.mean()) / numbers.std(ddof=0).replace(0, 1)).fillna(0)
        return pd.get_dummies(self.features.assign(**scaled), dtype=float).to_numpy(float)

    def cases(self, standardise=False):
        """Each row as a dict, without its missing values."""
        frame, numbers = self.features, self.features.select_dtypes("number")
        if standardise:
            frame = frame.assign(**((numbers - numbers.mean()) / numbers.std(ddof=0).replace(0, 1)))
        return [{k: v for k, v in row.items() if not pd.isna(v)} for row in frame.to_dict("records")]


def from_folder(folder):
    paths = sorted(folder.glob("*.csv.gz"))
    if not paths:
        raise SystemExit(f"{folder} holds no NAME.csv.gz file")
    return {
        path.name.removesuffix(".csv.gz"): Dataset.of(pd.read_csv(path, keep_default_na=False, na_values=""))
        for path in paths
    }


def shipped():
    """scikit-learn's sets are sorted by class, so they are shuffled."""
    sets = {}
    for name in ("iris", "wine", "breast_cancer", "digits"):
        frame = getattr(sklearn_sets, f"load_{name}")(as_frame=True).frame
        sets[name] = Dataset.of(frame.sample(frac=1, random_state=0), "target")
    sets["segments"] = Dataset.of(pd.DataFrame(x | {"label": y} for x, y in river_sets.ImageSegments()))
    sets["voting"] = Dataset.of(pd.DataFrame(load_congressional_voting()), "Class Name")
    return sets
