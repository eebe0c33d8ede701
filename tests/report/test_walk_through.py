"""Runs the commands in docs/report.md, and checks its figures against the pages that they write."""

import re
import runpy
from pathlib import Path

import pytest

from tests.report.pages import Page

DOCS = Path(__file__).parents[2] / "docs"
TEXT = (DOCS / "report.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk-through")
    runpy.run_path(DOCS / "images" / "remake.py")["run_walk_through"](folder)
    return {path.stem: Page(path) for path in folder.glob("*.html")}


def row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def test_iris(pages):
    for k in (2, 3):
        page = pages[f"iris-{k}"]
        silhouette = page.table("silhouettes")["silhouette"][k - 2]
        assert row(f"k={k}", silhouette, page.table("agreement")["Batch k-means"][0]) in TEXT
        assert "with 2 clusters" in page.text
        assert "go by 4 fields" in page.text
    for model in ("cobweb", "kmeans", "batch"):
        assert pages["iris-2"].counts(model) == {
            "setosa": [50, 0],
            "versicolor": [0, 50],
            "virginica": [0, 50],
        }
    matrix = pages["iris-3"].table("matrix-batch")
    assert row("Species", *(f"Cluster {each}" for each in matrix.pop("species"))) in TEXT
    for species, counts in matrix.items():
        assert row(species, *counts) in TEXT


def test_the_plant(pages):
    page = pages["plant"]
    assert page.text.count(": 5 clusters") == 3
    assert "highest at k=5, with {}.".format(*re.findall(r"highest, at (\S+), with 5 ", page.text)) in TEXT
    clusters = page.table("clusters-cobweb")
    headings = clusters.pop("Cluster")
    del clusters[""]  # The summaries.
    assert len(clusters) == 5
    for cluster, cells in clusters.items():
        named = dict(zip(headings, cells, strict=True))
        assert row(cluster, named["Share"], named["speed_rpm"], named["temp_c"]) in TEXT
    drifted = [part for part in page.part("clusters-cobweb").split("<tbody>") if "Has drifted" in part]
    assert ["</span>3</th>" in part for part in drifted] == [True]
    assert "temp_c, the field that has drifted most" in page.text
