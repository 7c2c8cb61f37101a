"""The pipeline under DVC, in a temporary copy of the checkout and with tiny models."""

import json
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from shell import copy_checkout, parse_executed_stages, run_shell
from synthetic_data import make_test_params
from tiny_llm import save_tiny_t5

from taxograph.utils.yaml_io import format_yaml, parse_yaml

FINAL_STAGES = {"evaluate", "report"}
STAGE_COUNT = 19


class BaselineRun(NamedTuple):
    directory: Path
    output: str
    records: list[dict]  # one per stage, written by sitecustomize.py


@pytest.fixture(scope="module")
def baseline_run(tmp_path_factory, tiny_encoder):
    """The first `dvc repro`, with its results committed."""
    directory = copy_checkout(tmp_path_factory.mktemp("clone"))
    log_path = tmp_path_factory.mktemp("log") / "stages.jsonl"
    overrides = make_test_params(tiny_encoder) | {
        "split.seeds": 2,
        "gnn.epochs": 8,
        "lm.epochs": 2,
        "bertgcn.epochs": 1,
        "models.classic": ["nb", "svm"],
        "llm.model": save_tiny_t5(tmp_path_factory.mktemp("t5")),
        "llm.precision": "float32",
    }
    params = parse_yaml((directory / "params.yaml").read_bytes())
    for key, value in overrides.items():
        section_name, field_name = key.split(".")
        params[section_name][field_name] = value
    (directory / "params.yaml").write_text(format_yaml(params))
    output = run_shell(directory, "dvc repro", PYTHONPATH=str(Path(__file__).parent), STAGE_LOG=str(log_path))
    run_shell(directory, "git add --all && git commit --quiet --message baseline")
    return BaselineRun(directory, output, [json.loads(line) for line in log_path.read_text().splitlines()])


@pytest.fixture
def project_directory(baseline_run, tmp_path_factory):
    """The directory of `baseline_run`, which is restored to the baseline commit after the test."""
    outputs = baseline_run.directory / "outputs"
    uncached_outputs = shutil.copytree(outputs, tmp_path_factory.mktemp("baseline") / "outputs")
    yield baseline_run.directory
    shutil.rmtree(outputs)
    shutil.copytree(uncached_outputs, outputs)
    run_shell(baseline_run.directory, "git checkout --quiet . && dvc checkout --force")


def get_metrics_diff(directory):
    return json.loads(run_shell(directory, "dvc metrics diff --json"))["metrics/summary.json"]


def get_declared_params(stage_name, lock_entry, pipeline):
    """Return the keys and sections in the stage's `params`, and the keys that its command interpolates as options."""
    declared_params = set(lock_entry.get("params", {}).get("params.yaml", {}))
    group_name, _, graph_type = stage_name.partition("@")
    if group_name == "build_graphs":
        options = pipeline["stages"][group_name]["foreach"][graph_type]["options"]
        declared_params |= {value.removeprefix("${").removesuffix("}") for value in options.values()}
    return declared_params


def test_first_run_evaluates_every_model(baseline_run):
    directory = baseline_run.directory
    models = json.loads((directory / "metrics/summary.json").read_text())["models"]
    gnn_names = {
        f"{architecture}@{graph_type}"
        for architecture in ("gcn", "sage", "gin", "tagcn")
        for graph_type in ("co_author", "co_category", "word_doc")
    }
    assert models.keys() == gnn_names | {"fusion", "nb", "svm", "lm", "bertgcn", "llm", "llm@hints", "majority"}
    assert "weighted F1" in baseline_run.output
    assert "are not results" in baseline_run.output
    assert len((directory / "outputs/filings.csv").read_text().splitlines()) == 1 + 20
    assert run_shell(directory, "git ls-files data outputs").split() == ["data/README.md", "data/sample.csv"]


def test_stages_declare_every_setting_read_and_every_module_imported(baseline_run):
    pipeline = parse_yaml((baseline_run.directory / "dvc.yaml").read_bytes())
    lock_entries = parse_yaml((baseline_run.directory / "dvc.lock").read_bytes())["stages"]
    records = {tuple(record["argv"]): record for record in baseline_run.records}
    assert len(records) == len(lock_entries) == STAGE_COUNT
    assert {"data.source", "graph.remove", "gnn.epochs"} <= {key for item in records.values() for key in item["keys"]}

    undeclared = []
    for stage_name, lock_entry in lock_entries.items():
        _, *argv = shlex.split(lock_entry["cmd"])
        record = records[tuple(argv)]
        declared_params = get_declared_params(stage_name, lock_entry, pipeline)
        declared_paths = [dependency["path"] for dependency in lock_entry["deps"]]
        for key in record["keys"]:
            if declared_params.isdisjoint([key, key.partition(".")[0]]):
                undeclared.append((stage_name, key))
        for file in record["files"]:
            if not any(Path(file).is_relative_to(path) for path in declared_paths):
                undeclared.append((stage_name, file))
    assert undeclared == []


def test_second_run_executes_no_stage(project_directory):
    assert parse_executed_stages(run_shell(project_directory, "dvc repro")) == set()


def test_removing_a_category_reruns_only_its_graph_and_downstream_stages(project_directory):
    output = run_shell(project_directory, "dvc exp run -S 'graph.remove=[cs.CL]'")
    assert parse_executed_stages(output) == {"build_graphs@co_category", "train_gnn@co_category"} | FINAL_STAGES
    metrics_diff = get_metrics_diff(project_directory)
    assert metrics_diff["graphs.co_category.edges"]["diff"] < 0
    assert [key for key in metrics_diff if "co_category" not in key] == []


def test_cosine_threshold_reruns_only_word_doc_sim_and_downstream_stages(project_directory):
    output = run_shell(project_directory, "dvc exp run -S graph.cosine_threshold=0.8")
    assert parse_executed_stages(output) == {"build_graphs@word_doc_sim", "train_bertgcn"} | FINAL_STAGES
    assert get_metrics_diff(project_directory)["graphs.word_doc_sim.cosine_edges"]["diff"] < 0
    assert "graph.cosine_threshold" in json.loads(run_shell(project_directory, "dvc params diff --json"))["params.yaml"]


def test_bertgcn_lambda_rebuilds_no_graph(project_directory):
    output = run_shell(project_directory, "dvc exp run -S bertgcn.lambda=2e-1")
    assert parse_executed_stages(output) == {"train_bertgcn"} | FINAL_STAGES


def test_editing_a_model_family_reruns_only_its_stage(project_directory):
    output = run_shell(project_directory, "echo >> src/taxograph/models/classic/classifier.py && dvc repro")
    assert parse_executed_stages(output) == {"train_classic"}


@pytest.mark.parametrize(
    ("assignment", "message"),
    [("graph.remove=[cs.XX]", "'cs.XX'"), ("graph.cosine_threshold=1.5", "graph.cosine_threshold=1.5 is not")],
)
def test_invalid_value_is_reported_without_a_traceback(project_directory, assignment, message):
    output = run_shell(project_directory, f"dvc exp run -S '{assignment}'", expect_success=False)
    assert any(line.startswith("Error: ") and message in line for line in output.splitlines())
    assert "Traceback" not in output


def test_experiment_keeps_edited_outputs_under_another_name(project_directory):
    outputs = project_directory / "outputs"
    original_table = (outputs / "filings.csv").read_text()
    edited_table = original_table.replace("\n", ",notes\n")
    (outputs / "filings.csv").write_text(edited_table)
    (outputs / "report/figures/words.svg").write_text("edited")
    (outputs / "report/figures/custom.svg").write_text("custom")
    output = run_shell(project_directory, "dvc exp run 2>&1")
    assert parse_executed_stages(output) == {"predict", "report"}
    assert "outputs/filings.kept-1.csv" in output
    assert (outputs / "filings.kept-1.csv").read_text() == edited_table
    assert (outputs / "filings.csv").read_text() == original_table
    assert (outputs / "report/words.kept-1.svg").read_text() == "edited"
    run_shell(project_directory, "dvc checkout --force")
    assert (outputs / "report/figures/custom.svg").read_text() == "custom"
    assert run_shell(project_directory, "git log --all --format= --name-only -- outputs") == ""


def test_every_plot_has_data(project_directory):
    plots = json.loads(run_shell(project_directory, "dvc plots show --json"))["data"]
    assert plots.keys() == {"confusion", "train_loss", "validation_loss", "validation_accuracy"}
    assert all(plot[0]["content"]["data"]["values"] for plot in plots.values())


def test_clone_trains_no_model_after_pulling_from_a_local_remote(project_directory, tmp_path):
    add_remote = f"dvc remote add --local --default store {tmp_path / 'store'}"
    run_shell(project_directory, f"{add_remote} && dvc push && git clone --quiet . {tmp_path / 'clone'}")
    output = run_shell(tmp_path / "clone", f"{add_remote} && dvc pull && dvc repro")
    assert parse_executed_stages(output) == {"predict", "report"}
    # A figure that is missing here needs an entry in FIGURE_NAME_PATTERNS.
    figure_names = {path.name for path in (project_directory / "outputs/report/figures").glob("*.svg")}
    assert {path.name for path in (tmp_path / "clone/outputs/report/figures").glob("*.svg")} == figure_names - {
        "custom.svg"
    }


def test_forced_rerun_reproduces_identical_outputs(project_directory, tmp_path):
    output = run_shell(project_directory, "dvc repro --force", TAXOGRAPH_CACHE=str(tmp_path))
    assert len(parse_executed_stages(output)) == STAGE_COUNT
    assert run_shell(project_directory, "git status --short") == ""
