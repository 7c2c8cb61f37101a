"""Random interleavings of answers, killed writers, and Git and DVC commands lose no acknowledged label.

`TAXOGRAPH_TEST_INTERLEAVINGS=N` runs N seeds of each test.
"""

import os
import random
import shutil
import signal
import time
import warnings
from pathlib import Path

import pandas as pd
import pytest
from shell import parse_executed_stages, run_shell

from taxograph.config.schema import parse_config
from taxograph.corpus.label_store import make_answer, open_label_store
from taxograph.corpus.labels import apply_labels, record_labels
from taxograph.corpus.schema import load_table
from taxograph.corpus.sources import load_corpus
from taxograph.corpus.table_io import read_sheet, write_sheet
from taxograph.pipeline.late_answers import mark_outdated_labels
from taxograph.pipeline.runtime.stage_io import load_labeled_corpus
from taxograph.pipeline.scaffold import init_project
from taxograph.utils.yaml_io import format_yaml, parse_yaml

SEEDS = range(int(os.environ.get("TAXOGRAPH_TEST_INTERLEAVINGS", "1")))
CONFIG = parse_config({"data.labels": "labels.csv"})
DOCUMENT_COUNT = 30
WRITER_COUNT = 3


@pytest.fixture(scope="module")
def project_template(tmp_path_factory):
    """A project of unlabeled documents, whose pipeline is reduced to the `label` stage."""
    directory = tmp_path_factory.mktemp("template")
    data_path = directory / "documents.csv"
    rows = [(f"p{index}", f"Private title {index}", f"text {index}") for index in range(DOCUMENT_COUNT)]
    pd.DataFrame(rows, columns=["id", "title", "text"]).to_csv(data_path, index=False)
    project = directory / "project"
    init_project(project, str(data_path), parse_config())
    stage = parse_yaml((project / "dvc.yaml").read_bytes())["stages"]["label"]
    (project / "dvc.yaml").write_text(format_yaml({"stages": {"label": stage}}))
    run_shell(project, "python stages/scrape.py && git add --force data/derived/source.parquet")
    run_shell(project, "git commit --quiet --all --message reduce")
    return project


@pytest.fixture
def user(project_template, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(project_template, tmp_path / "project"))
    return SimulatedUser(load_corpus(project_template.parent / "documents.csv"))


def get_labels(table):
    return {document_id: label for document_id, label in zip(table["id"], table["label"], strict=True) if label}


def run_command(command):
    return run_shell(Path.cwd(), command)


def start_process(function, *arguments):
    """Fork a process that calls `function` and exits, and return its process id."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        process_id = os.fork()
    if process_id == 0:
        try:
            function(*arguments)
        finally:
            os._exit(0)
    return process_id


class SimulatedUser:
    """Performs actions in the working directory. `expected` has every acknowledged label; each label is unique."""

    def __init__(self, corpus):
        self.corpus = corpus
        self.store = open_label_store("labels.csv")
        self.random = random.Random()
        self.expected = {}

    def make_label(self):
        return f"class {self.random.getrandbits(48)}"

    def append_answer(self):
        index = self.random.randrange(DOCUMENT_COUNT)
        self.expected[f"p{index}"] = self.make_label()
        self.store.append([make_answer(self.corpus, index, self.expected[f"p{index}"], source="web")])

    def edit_workbook(self):
        document_id = f"p{self.random.randrange(DOCUMENT_COUNT)}"
        self.expected[document_id] = self.make_label()
        write_sheet(
            pd.DataFrame({"id": [document_id], "label": [self.expected[document_id]]}), self.store.workbook_path
        )
        self.synchronize_store()

    def edit_sheet(self):
        """Edit or add a row, even in a sheet that Git has just reverted."""
        document_id = f"p{self.random.randrange(DOCUMENT_COUNT)}"
        self.expected[document_id] = self.make_label()
        sheet = read_sheet("labels.csv").set_index("id")
        sheet.loc[document_id, "label"] = self.expected[document_id]
        write_sheet(sheet.fillna("").reset_index(), "labels.csv")
        self.synchronize_store()

    def delete_row(self):
        self.synchronize_store()
        if self.expected:
            document_id = self.random.choice(sorted(self.expected))
            del self.expected[document_id]
            sheet = read_sheet("labels.csv")
            write_sheet(sheet[sheet["id"] != document_id], "labels.csv")
            self.synchronize_store()

    def synchronize_store(self):
        record_labels(self.corpus, CONFIG)

    def kill_concurrent_writers(self):
        """Run appenders and a synchronizer concurrently, and kill each at a random time."""
        read_descriptor, write_descriptor = os.pipe()
        prefix = self.make_label()

        def append_answers(writer_index):
            for number in range(writer_index, 300, WRITER_COUNT):
                self.store.append([make_answer(self.corpus, number % DOCUMENT_COUNT, f"{prefix} {number}")])
                os.write(write_descriptor, f"{number} ".encode())

        process_ids = [start_process(append_answers, index) for index in range(WRITER_COUNT)]
        process_ids.append(start_process(lambda: [self.synchronize_store() for _ in range(100)]))
        os.close(write_descriptor)
        for process_id in self.random.sample(process_ids, len(process_ids)):
            time.sleep(self.random.uniform(0, 0.08))
            os.kill(process_id, signal.SIGKILL)
            os.waitpid(process_id, 0)
        with os.fdopen(read_descriptor) as pipe:
            acknowledged = list(map(int, pipe.read().split()))

        stored_labels = {answer.label_cell for answer in self.store.read_answers()}
        assert {f"{prefix} {number}" for number in acknowledged} <= stored_labels
        # A killed writer may have stored one more answer than it acknowledged.
        for number in range(300):
            if f"{prefix} {number}" in stored_labels:
                self.expected[f"p{number % DOCUMENT_COUNT}"] = f"{prefix} {number}"

    def commit_changes(self):
        run_command("git add --all && git commit --quiet --allow-empty --message labels")

    def revert_changes(self):
        revision = self.random.choice(run_command("git rev-list HEAD").split())
        commands = ["git checkout .", "git reset --hard && git clean -fd", "git stash -u"]
        run_command(self.random.choice([*commands, f"git checkout {revision} -- labels.csv"]))

    def get_actions(self):
        return [
            self.append_answer,
            self.edit_workbook,
            self.edit_sheet,
            self.delete_row,
            self.synchronize_store,
            self.kill_concurrent_writers,
            self.commit_changes,
            self.revert_changes,
        ]

    def check_labels(self):
        assert get_labels(apply_labels(self.corpus, CONFIG).corpus) == self.expected


@pytest.mark.parametrize("seed", SEEDS)
def test_interleavings_with_git_lose_no_label(user, seed):
    user.random.seed(seed)
    for action in user.random.choices(user.get_actions(), k=60):
        action()
        user.check_labels()


@pytest.mark.parametrize("seed", SEEDS)
def test_interleavings_with_dvc_lose_no_label(user, seed):
    user.random.seed(seed)
    user.append_answer()
    run_command("dvc exp run --name first")
    commands = [
        "dvc exp apply first",
        "git checkout . && dvc checkout --force",
        "dvc exp run --temp -S split.seeds=2",
        "dvc repro",
    ]
    for command in user.random.sample(commands, len(commands)):
        for action in user.random.choices(user.get_actions(), k=4):
            action()
        run_command(command)
        user.check_labels()

    run_command("dvc repro")
    assert get_labels(load_table("data/derived/labelled.parquet")) == user.expected
    assert get_labels(read_sheet("labels.csv")) == user.expected
    assert parse_executed_stages(run_command("dvc repro")) == set()
    user.append_answer()
    assert "label" in run_command("dvc status")
    assert set(run_command("git log --all --format= --name-only -- answers").split()) == {"answers/.gitignore"}


def test_labels_of_two_clones_merge_through_git(user, tmp_path, monkeypatch):
    def commit_answers(labels):
        store = open_label_store("labels.csv")
        for index, label in labels.items():
            store.append([make_answer(user.corpus, index, label or (), kind="label" if label else "retract")])
        user.synchronize_store()
        user.commit_changes()

    commit_answers({0: "A", 1: "A", 2: "A"})
    origin = Path.cwd()
    run_command(f"git clone --quiet . {tmp_path / 'clone'}")
    commit_answers({0: "earlier", 3: "B"})
    monkeypatch.chdir(tmp_path / "clone")
    user.synchronize_store()
    assert run_command("git status --short") == ""
    commit_answers({0: "later", 1: None, 4: "C"})

    clone = Path.cwd()
    for directory, remote in [(origin, clone), (clone, origin)]:
        monkeypatch.chdir(directory)
        run_command(f"git pull --quiet --no-rebase --no-edit {remote}")
        user.synchronize_store()
        user.commit_changes()
        assert get_labels(read_sheet("labels.csv")) == {"p0": "later", "p2": "A", "p3": "B", "p4": "C"}
        assert read_sheet("labels.csv")["id"].is_unique


def test_answer_that_arrives_as_the_label_stage_ends_triggers_a_rerun(user):
    user.append_answer()
    run_command("python stages/label.py")
    assert not mark_outdated_labels(load_labeled_corpus(), CONFIG)
    user.append_answer()
    # As at the end of a stage, DVC records the current dependencies.
    run_command("dvc commit --force label")
    assert mark_outdated_labels(load_labeled_corpus(), CONFIG)
    assert parse_executed_stages(run_command("dvc repro")) == {"label"}
    assert get_labels(load_table("data/derived/labelled.parquet")) == user.expected
