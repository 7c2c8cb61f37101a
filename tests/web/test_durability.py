import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import httpx2
import pandas as pd
from click.testing import CliRunner
from web_project import AUTHORIZATION, make_partly_labeled_corpus, start_server, write_project

import taxograph
from taxograph.cli.main import main
from taxograph.config.schema import Config
from taxograph.corpus.label_store import open_label_store
from taxograph.corpus.readers import write_corpus
from taxograph.corpus.sources import load_collection
from taxograph.corpus.table_io import read_sheet, write_sheet
from taxograph.pipeline.scaffold import init_project


def test_concurrent_writers_and_a_kill_lose_no_acknowledged_answer(tmp_path, monkeypatch):
    """Two tabs answer without pause while a review is written and answered, and DVC records labels; then SIGKILL."""
    corpus, true_labels = make_partly_labeled_corpus(120, 30)
    write_corpus(corpus, tmp_path / "library.csv")
    config = Config().with_overrides({"fusion.parts": ["words"]})
    init_project(tmp_path / "project", str(tmp_path / "library.csv"), config)
    monkeypatch.chdir(tmp_path / "project")
    taxograph.train(corpus, "nb").save("model")
    # Each tab relabels its own labeled documents in rotation, so a lost or reordered answer changes the result.
    acknowledged_labels, pending_labels = {}, {}
    is_killed = threading.Event()

    def send_answers(origin, first_row):
        with httpx2.Client(base_url=origin, headers=AUTHORIZATION, timeout=300, trust_env=False) as client:
            for index in count():
                document_id, label = f"0-{first_row + index % 13}", ["birds", "ships", "stars"][index % 3]
                pending_labels[first_row] = (document_id, label)
                with suppress(httpx2.TransportError):
                    client.post("/api/answers", json={"id": document_id, "labels": [label]}).raise_for_status()
                    acknowledged_labels[document_id] = label
                if is_killed.wait(0.1):
                    return

    with start_server(".") as (process, origin), ThreadPoolExecutor() as executor:
        tabs = [executor.submit(send_answers, origin, first_row) for first_row in (0, 15)]
        try:
            result = CliRunner().invoke(main, ["review", "model", str(tmp_path / "library.csv"), "--doubts", "0"])
            assert result.exit_code == 0, result.output
            questions = read_sheet(Path("answers/review.xlsx"))
            write_sheet(questions.assign(label=questions["id"].map(true_labels)), Path("answers/review.xlsx"))
            search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            command = [shutil.which("dvc", path=search_path), "repro", "--quiet", "label"]
            subprocess.run(command, env=os.environ | {"PATH": search_path}, check=True)
            state = httpx2.get(f"{origin}/api/state", headers=AUTHORIZATION, timeout=300, trust_env=False).json()
        finally:
            is_killed.set()
            process.kill()
        for tab in tabs:
            tab.result()

    review_labels = {document_id: true_labels[document_id] for document_id in questions["id"]}
    assert state["labeled_count"] == 30 + len(review_labels) == 50
    assert len(acknowledged_labels) > 2
    recorded_labels = pd.read_csv("labels.csv").set_index("id")["label"].to_dict()
    assert review_labels.items() <= recorded_labels.items() and "0-0" in recorded_labels
    final_corpus = load_collection(tmp_path / "library.csv", {"data.labels": "labels.csv"}).corpus
    final_labels = dict(zip(final_corpus["id"], final_corpus["label"], strict=True))
    for document_id, label in (acknowledged_labels | review_labels).items():
        # An answer that the kill interrupted may have been stored too.
        assert final_labels[document_id] == label or (document_id, final_labels[document_id]) in pending_labels.values()


def test_answer_survives_a_kill_right_after_its_acknowledgement(tmp_path):
    write_project(tmp_path, make_partly_labeled_corpus()[0])
    with start_server(tmp_path) as (process, origin):
        answer = {"id": "0-40", "labels": ["stars"], "note": "Check the year"}
        response = httpx2.post(
            f"{origin}/api/answers", json=answer, headers=AUTHORIZATION, timeout=300, trust_env=False
        )
        process.kill()
    [stored_answer] = open_label_store(tmp_path / "labels.csv").read_answers()
    assert response.json()["answer_ids"] == [stored_answer.answer_id]
    assert (stored_answer.document_id, stored_answer.labels, stored_answer.note) == (
        "0-40",
        ("stars",),
        "Check the year",
    )
