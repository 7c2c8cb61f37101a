"""The `taxonomy` and `discover` commands, and `review` with a model that predates a change."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.preprocessing import normalize

import taxograph
from taxograph.active_learning.novel_clusters import find_novel_clusters
from taxograph.cli.main import main

WORDS_BY_TOPIC = {
    "Birds": "wing beak feather nest song flock",
    "Fish": "fin gill scale river shoal spawn",
    "Ships": "hull mast anchor harbor cargo sail",
    "Volcanoes": "lava magma crater ash eruption basalt",
}
PARAMS = {"fusion.parts": ["words"], "fusion.graphs": []}
TAXONOMY_OPTION = "--taxonomy taxonomy.yaml"


def run_command(command_line):
    result = CliRunner().invoke(main, shlex.split(command_line), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def generate_documents():
    """Return 20 documents per topic. Half of them are labeled, except in the last topic."""
    rng = np.random.default_rng(0)
    rows = []
    for topic, words in WORDS_BY_TOPIC.items():
        for index in range(20):
            text = " ".join([*rng.choice(words.split(), 8), "report", f"n{len(rows)}"])
            rows.append({"id": f"{topic}{index}", "text": text, "label": topic if index < 10 else ""})
    return pd.DataFrame(rows).replace({"label": {"Volcanoes": ""}})


@pytest.fixture
def filer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generate_documents().to_csv("documents.csv", index=False)
    filer = taxograph.train("documents.csv", params=PARAMS)
    filer.save("model")
    return filer


def test_printed_command_adopts_the_withheld_topic(filer):
    source_content = Path("documents.csv").read_bytes()
    proposals = json.loads(run_command("discover model documents.csv --json"))["proposals"]
    assert all(name.startswith("Volcanoes") for proposal in proposals for name in proposal["document_ids"][:5])
    proposal = proposals[0]
    assert proposal["size"] == len(proposal["document_ids"])
    assert set(proposal["name"].lower().replace("&", "").split()) <= set(WORDS_BY_TOPIC["Volcanoes"].split())

    run_command(proposal["command"].removeprefix("taxograph "))
    rows = json.loads(run_command(f"taxonomy show documents.csv --json {TAXONOMY_OPTION}"))
    assert {row["name"]: row["count"] for row in rows} == {"Birds": 10, "Fish": 10, "Ships": 10, proposal["name"]: 0}
    assert rows[-1]["hints"] == proposal["key_terms"]
    assert Path("documents.csv").read_bytes() == source_content


def test_review_with_an_older_model_asks_about_split_labels_first(filer):
    Path("taxonomy.yaml").write_text("classes: [Birds, Fish, Ships]\n")
    for arguments in ("split Birds Owls Gulls", "rename Ships Vessels", "remove Fish"):
        run_command(f"taxonomy {arguments} {TAXONOMY_OPTION}")
    assert run_command(f"taxonomy show documents.csv {TAXONOMY_OPTION}").split("\n")[:2] == [
        "     10  Birds  (10 in no subclass)",
        "      0    Owls",
    ]
    Path("labels.csv").write_text("id,label,reason\nBirds0,Owls,check label\nBirds1,Birds,check label\n")
    params = {"data.taxonomy": "taxonomy.yaml", "data.labels": "labels.csv"}
    questions = taxograph.review(filer, "documents.csv", params, count=30)
    assert set(questions["id"][:8]) == {f"Birds{index}" for index in range(2, 10)}
    assert questions["reason"].tolist() == ["check label"] * 8 + ["label next"] * 22 + ["check label"]
    assert questions["id"].iloc[-1] == "Birds1"
    assert set(questions["suggested"][8:30]) <= {"Birds", "Vessels"}


def test_project_is_drafted_from_paths_and_edited_in_place(tmp_path, monkeypatch):
    cells = ["Animals > Birds; Ships", "Animals > Fish", "Animals > Birds; Animals > Fish", "(no class)"]
    pd.DataFrame({"text": list("abcd"), "label": cells}).to_csv(tmp_path / "documents.csv", index=False)
    monkeypatch.chdir(tmp_path)
    run_command("init project --data documents.csv")
    monkeypatch.chdir("project")
    run_command("taxonomy merge Birds Fish --into Pets")
    expected_lines = ["3  Animals", "3    Pets", "1  Ships", "1  (no class)"]
    assert [line.strip() for line in run_command("taxonomy show").splitlines()] == expected_lines


def test_review_doubts_a_missing_second_label():
    documents = generate_documents()[:60].assign(label=np.repeat(["Birds; Animals", "Fish; Animals", "Ships"], 20))
    documents.loc[0, "label"] = "Birds"
    documents.loc[59, "label"] = ""
    questions = taxograph.review(taxograph.train(documents, params=PARAMS), documents)
    assert questions[["id", "reason"]].to_numpy().tolist() == [["Ships19", "label next"], ["Birds0", "check label"]]


def test_no_class_answers_form_a_cluster_among_labeled_neighbors():
    rng = np.random.default_rng(0)
    vectors = normalize(np.repeat(np.eye(8)[:3], 20, axis=0) + rng.normal(0, 0.05, (60, 8)))
    novelty = rng.normal(0, 0.3, 30)
    assert find_novel_clusters(vectors[::2], novelty, vectors[1::2]) == []
    [cluster] = find_novel_clusters(vectors[::2], novelty, vectors[1::2], fits_no_class=np.arange(30) < 10)
    assert sorted(cluster) == list(range(10))
