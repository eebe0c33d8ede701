import json
import random
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "stream_cluster", "label", "-", "--final"]
FORMS = {
    "json": '{{"sensor": "fan", "temp": {:.2f}, "rpm": {:.1f}}}',
    "influx": "air,sensor=fan temp={:.2f},rpm={:.1f}",
}


@pytest.mark.parametrize("encoding", FORMS)
def test_final_labels_a_pipe_with_no_warm_up_and_reports_a_bad_line_once(encoding):
    noise = random.Random(0).gauss
    regimes = random.Random(1).choices([0, 1], k=200)
    lines = [FORMS[encoding].format(noise(20 + 30 * r, 1), noise(900 + 500 * r, 9)) for r in regimes]
    text = "\n".join([*lines, "oops"])
    result = subprocess.run([*COMMAND, "--encoding", encoding], input=text, capture_output=True, text=True)
    records = list(map(json.loads, result.stdout.splitlines()))
    assert (result.returncode, result.stderr.count("line 201")) == (1, 1)
    assert {record["sensor"] for record in records} == {"fan"}
    for model in ("cobweb", "kmeans"):
        clusters = [record[model]["cluster"] for record in records]
        assert None not in clusters
        assert len(set(zip(regimes, clusters, strict=True))) == len(set(clusters)) == 2


def test_a_misspelt_field_in_a_small_file_is_named():
    text = "temp,flow\n" + "20.5,3.5\n21.5,3.25\n" * 30
    result = subprocess.run([*COMMAND, "--exclude", "tmep,flow"], input=text, text=True, capture_output=True)
    assert "name the field 'tmep'" in result.stderr
    assert "name the field 'flow'" not in result.stderr
