"""The examples and links in the README and the manual."""

import os
import re
import shlex
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

from stream_cluster.cli import make_parser
from stream_cluster.cli.flags import load_settings
from stream_cluster.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [
        shlex.split(line.partition(" > ")[0], comments=True)[1:]
        for line in lines
        if line.startswith("stream-cluster ")
    ]


def parse(words):
    return make_parser(words[0]).parse_args(words)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r'(?:\]\(|src=")(?!http)([^#)"]*)#?([^)"]*)', page.read_text(encoding="utf-8")
    ):
        path = page.parent / target if target else page
        assert path.is_file(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@each_page
def test_commands_settings_and_python_examples_are_valid(page, tmp_path):
    for words in commands(page):
        assert parse(words).run
    for text in blocks(page, "toml"):
        (tmp_path / "example.toml").write_text(text)
        assert load_settings(parse(["run", "--config", str(tmp_path / "example.toml")])) != Settings()
    names = {}
    for text in blocks(page, "python"):
        if "from kafka import" not in text:
            exec(text, names)


def test_the_readme_labels_a_file(tmp_path):
    (script,) = [text for text in blocks(ROOT / "README.md", "sh") if "stream-cluster simulate" in text]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert len((tmp_path / "labels.jsonl").read_text().splitlines()) == 20_000
    assert "Cobweb: 5 clusters" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_readme_publishes_labels_and_subscribes(broker, topic):
    def own(text):
        text = text.replace("127.0.0.1:9092", broker.address)
        return re.sub(r"\b(readings|labels)\b", rf"{topic}-\1", text)

    publish, subscribe = [
        own(text) for text in blocks(ROOT / "README.md", "python") if "from kafka import" in text
    ]
    (run,) = [words for words in commands(ROOT / "README.md") if words[0] == "run"]
    subprocess.run([sys.executable, "-c", publish], check=True, timeout=60)
    with (
        subprocess.Popen([sys.executable, "-m", "stream_cluster", *map(own, run)]) as worker,
        subprocess.Popen(
            [sys.executable, "-uc", f"import signal; signal.alarm(90)\n{subscribe}"],
            stdout=subprocess.PIPE,
            text=True,
        ) as subscriber,
    ):
        try:
            lines = list(islice(subscriber.stdout, 500))
        finally:
            worker.terminate()
            subscriber.kill()
    assert len(lines) == 500
    idle, running = ({line.split()[1] for line in lines[100:] if mode in line} for mode in ("idle", "run"))
    assert len(idle) == len(running) == 1
    assert idle != running
