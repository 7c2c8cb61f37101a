"""A project for the tests of `taxograph serve`, and a server process on it."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

from synthetic_data import make_corpus

from taxograph.corpus.readers import write_corpus
from taxograph.utils.yaml_io import format_yaml

TOKEN = "test-token"
AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}
LEXICAL_PARTS = ["words", "characters", "metadata", "classes"]


def make_partly_labeled_corpus(size=60, labeled_count=30):
    """Return a corpus whose first `labeled_count` rows are labeled, and the true label by id."""
    corpus = make_corpus(size)
    true_labels = dict(zip(corpus["id"], corpus["label"], strict=True))
    corpus.loc[labeled_count:, "label"] = ""
    return corpus, true_labels


def write_project(directory, corpus, classes=("birds", "ships", "stars"), data=None, **sections):
    """Write the files that `serve` reads. No encoder is used unless `sections` select one."""
    (directory / "answers").mkdir(parents=True)
    (directory / "answers/.gitignore").touch()
    (directory / "dvc.yaml").touch()
    (directory / "labels.csv").write_text("id,label\n")
    (directory / "taxonomy.yaml").write_text(format_yaml({"classes": list(classes)}))
    write_corpus(corpus, directory / "library.csv")
    params = {
        "data": {"path": "library.csv", "labels": "labels.csv", "taxonomy": "taxonomy.yaml", **(data or {})},
        "fusion": {"parts": LEXICAL_PARTS, "graphs": []},
        "screening": {"encoder": None},
    }
    (directory / "params.yaml").write_text(format_yaml(params | sections))


@contextmanager
def start_server(*arguments):
    """Run `taxograph serve` on a free loopback port, and yield its process and its origin."""
    command = [sys.executable, "-m", "taxograph", "serve", *map(str, arguments), "--port", "0"]
    environment = os.environ | {"TAXOGRAPH_TOKEN": TOKEN}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, text=True) as process:
        try:
            link = re.search(rf"(http://127\.0\.0\.1:\d+)/\?token={TOKEN}$", process.stdout.readline())
            assert link, "The server printed no link."
            yield process, link[1]
        finally:
            process.terminate()
