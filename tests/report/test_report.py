import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stream_cluster.cli import main
from stream_cluster.report import sampling
from tests.report.pages import Page

MODELS = ("cobweb", "kmeans", "batch")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def refusal(capsys):
    def refusal(*words):
        assert main(["report", *words]) == 1
        return capsys.readouterr().err

    return refusal


def write(columns):
    pd.DataFrame(columns).to_csv("in.csv", index=False)


def report(columns, *words):
    write(columns)
    assert main(["report", "in.csv", *words]) == 0
    return Page(Path("report.html"))


def blobs(count=600, width=2, groups=3):
    rng = np.random.default_rng(0)
    regime = rng.integers(groups, size=count)
    rows = (rng.normal(size=(count, width)) + 15 * regime[:, None] + 100).round(3)
    return {f"f{j}": column for j, column in enumerate(rows.T)} | {"regime": regime}


def assert_perfect(page):
    assert [scores[0] for scores in page.table("agreement").values()][1:] == ["1.00"] * 3


@pytest.mark.parametrize(("width", "cells"), [(1, "a reading;"), (128, "these two fields alone;")])
def test_narrow_and_wide_files_with_a_numeric_truth(width, cells):
    page = report(blobs(width=width), "--truth", "regime")
    assert_perfect(page)
    assert f"go by {width} field" in page.text
    assert page.text.count(f"{cells} 100% of the dots") == 2
    assert list(page.counts("batch")) == ["0", "1", "2"]


def test_a_regime_has_one_colour_in_every_model_and_picture():
    page = report(blobs(), "--truth", "regime")
    by_model = [re.findall(r"background: (#\w+)", page.part(f"matrix-{model}")) for model in MODELS]
    assert by_model[0] == by_model[1] == by_model[2]
    assert len(set(by_model[0])) == 3
    for picture in page.pictures[:-1]:
        styles = "".join(each.get("style", "") for each in picture.iter())
        assert all(colour in styles for colour in by_model[0])


def test_words_alone():
    regime = blobs()["regime"]
    columns = {
        name: np.array([f"{name}x", f"{name}y", f"{name}z"])[regime] for name in ("mode", "fan", "door")
    }
    page = report(columns | {"regime": regime}, "--truth", "regime")
    assert_perfect(page)
    assert "No field is a number" in page.text
    assert page.text.count("flat view; 100% of the dots") == 2
    assert "mode = modex (100%, 100%)" in page.text


def test_spikes_and_gaps_spoil_neither_the_clusters_nor_the_axes():
    columns = blobs(width=3)
    columns["f0"][[5, 200, 400]] = 7e9, -3e12, 1e300
    columns["f1"][::7] = columns["f2"][::9] = np.nan
    page = report(columns, "--truth", "regime")
    assert float(page.table("agreement")["Batch k-means"][0]) > 0.97
    assert "A cross is a reading" in page.text
    assert "Left out for a missing value" in page.text
    assert {"100", "120"} <= {text.text for text in page.pictures[0].iterfind(".//{*}text")}


def test_one_cloud_is_one_cluster():
    page = report(blobs(groups=1), "--exclude", "regime")
    assert page.text.count(": 1 cluster ") == 3


def test_a_hundred_clusters_and_classes():
    rng = np.random.default_rng(0)
    regime = rng.integers(100, size=2000)
    x, y = np.divmod(regime, 10) + rng.normal(0, 0.02, (2, 2000))
    page = report({"x": x, "y": y, "regime": regime}, "--k", "100", "--truth", "regime")
    assert "Batch k-means: 100 clusters" in page.text
    assert "highest, at 0.9" in page.text
    assert "with 100 clusters" in page.text
    counts = page.counts("batch")
    assert (len(counts), list(counts)[-1], sum(map(sum, counts.values()))) == (21, "80 others", 2000)


@pytest.mark.parametrize(("count", "models"), [(5, 1), (24, 3), (32, 3)])
def test_a_file_that_ends_before_its_fields_are_judged(count, models):
    page = report(blobs(count, groups=2), "--truth", "regime", "--k", "2")
    assert [scores[0] for scores in page.table("agreement").values()][1:] == ["1.00"] * models


def test_one_reading():
    assert "Too few of the readings differ" in report({"temp": [20.5], "flow": [3.5]}).text


def test_a_measured_truth_is_cut_into_ranges():
    page = report(blobs(), "--truth", "f1", "--exclude", "regime")
    assert [sum(row) for row in page.counts("batch").values()] == pytest.approx([120] * 5, abs=2)
    assert "go by 1 field: f0." in page.text


def test_readings_without_a_truth_are_left_out_of_the_comparison():
    columns = blobs()
    columns["regime"] = np.where(np.arange(600) % 3, np.nan, columns["regime"])
    page = report(columns, "--truth", "regime")
    assert_perfect(page)
    assert "Left out for lack of it: 400 readings." in page.text
    assert sum(map(sum, page.counts("cobweb").values())) == 200


def test_a_large_file_is_sampled_fairly(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_READINGS", 1000)
    columns = blobs(40_000)
    page = report(columns | {"quarter": np.arange(40_000) // 10_000}, "--truth", "quarter")
    assert "all 40,000 readings" in page.text
    assert "random sample of 1,000" in page.text
    assert [sum(row) for row in page.counts("batch").values()] == pytest.approx([250] * 4, abs=40)


def test_names_and_values_stay_text_and_nothing_is_fetched(recwarn):
    first, second, regime = blobs().values()
    names = r"_$\bad{$ <script>", '温度 & "x"\x1b'
    words = np.array(["<img src=//a.invalid>", "{{ 7 * 7 }}", "</table>"])[regime]
    columns = {names[0]: first, names[1]: second, "<b>": words, "<i>": words}
    Path("<u>.jsonl").write_text(pd.DataFrame(columns).to_json(orient="records", lines=True))
    assert main(["report", "<u>.jsonl", "--truth", "<i>", "--kind", "<b>=nominal"]) == 0
    page = Page(Path("report.html"))
    assert {names[0], '温度 & "x"\\u001b'} <= page.drawn_text
    assert list(page.counts("cobweb")) == sorted(set(words))
    assert all(each in page.text for each in ("Clusters in <u>.jsonl", names[0], "<b> = {{ 7 * 7 }}"))
    assert not re.search("<script|<u>|<i>|\x1b", page.html)
    links = re.findall(r'<[^>]*\b(?:src|href)="?(.{5})', page.html)
    links += [value[:5] for svg in page.pictures for each in svg.iter() for value in _links(each)]
    assert {link for link in links if not link.startswith("#")} == {"data:"}
    assert not [each for each in recwarn if issubclass(each.category, UserWarning | RuntimeWarning)]


def _links(element):
    return [value for name, value in element.items() if name.endswith("href")]


def test_bad_lines_are_named_and_a_wrong_clock_is_left_out(refusal):
    lines = [json.dumps({"time": 1_800_000_000 + 60 * i, "temp": 20.5 + i % 7}) for i in range(100)]
    lines[3], lines[50] = "{oops", json.dumps({"time": "2001-01-01T00:00:00Z", "temp": 21.5})
    Path("in.jsonl").write_text("\n".join(lines))
    assert "in.jsonl, line 4" in refusal("in.jsonl")
    assert {"time (UTC)", "2027-01-15", "09:00"} <= Page(Path("report.html")).drawn_text


def test_an_exported_model():
    columns = blobs(3000)
    write(columns | {"regime": np.array(["idle", "run", "boost"])[columns["regime"]]})
    assert main(["label", "in.csv", "--save-model", "plant.model"]) == 0
    assert main(["report", "--model", "plant.model"]) == 0
    page = Page(Path("report.html"))
    assert "3,000 readings. This page shows the last 2,048" in page.text
    assert "Cobweb: 3 clusters" in page.text
    assert "boost 100%" in page.text
    assert "Batch k-means:" not in page.text


def test_a_model_whose_k_means_is_still_warming_up():
    write(blobs(100))
    assert main(["label", "in.csv", "--k", "200", "--save-model", "young.model"]) == 0
    assert main(["report", "--model", "young.model"]) == 0
    assert "Mini-batch k-means has no clusters yet" in Page(Path("report.html")).text


def test_only_a_report_is_overwritten(refusal):
    report(blobs(5))
    assert "6 readings" in report(blobs(6)).text
    before = Path("in.csv").read_bytes()
    assert "is not a report" in refusal("in.csv", "-o", "in.csv")
    assert Path("in.csv").read_bytes() == before
    assert "cannot write" in refusal("in.csv", "-o", "nowhere/report.html")


def test_mistakes_are_named(refusal, monkeypatch):
    write(blobs())
    assert "did you mean 'regime'?" in refusal("in.csv", "--truth", "Regime")
    assert "the fields are f0, f1, regime" in refusal("in.csv", "--truth", "kind")
    assert "no field is a feature" in refusal("in.csv", "--exclude", "*")
    assert "cannot read absent.csv" in refusal("absent.csv")
    assert "give a FILE" in refusal()
    assert "only one of" in refusal("in.csv", "--model", "plant.model")
    assert "--k needs a FILE" in refusal("--model", "plant.model", "--k", "3")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert 'pip install ".[report]"' in refusal("in.csv")
    assert not Path("report.html").exists()
