"""The documented commands, run with a package that is installed outside the checkout."""

import functools
import json
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import arxiv_server
import pandas as pd
import pytest
from arxiv_server import arxiv_fixture, make_ids, make_paper  # noqa: F401
from shell import copy_checkout, parse_executed_stages, run_shell
from synthetic_data import ROOT, make_corpus

from taxograph.corpus.schema import load_table
from taxograph.corpus.splits import Split
from taxograph.corpus.table_io import read_sheet, write_sheet
from taxograph.serialization.state_codec import load_state
from taxograph.utils.yaml_io import format_yaml, parse_yaml

PIP = f"{sys.executable} -m pip"
OFFLINE_OPTIONS = "--quiet --no-deps --no-index --no-build-isolation"

# Starts the server, and prints the project's state and a static file of the installed package.
SERVE_SCRIPT = """
TAXOGRAPH_TOKEN=secret {command} > ../serve.log &
server_id=$!
trap 'kill $server_id' EXIT
headers="dict(Authorization='Bearer secret')"
until origin=$(grep -o 'http://[0-9.:]*' ../serve.log); do kill -0 $server_id; sleep 0.2; done
for path in api/state static/js/main.js; do
  no_proxy='*' python -c "import requests; print(requests.get('$origin/$path', headers=$headers).text)"
done
"""


def extract_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def install_package(source, environment_directory, hub_cache):
    """Install `source` in a new virtual environment that uses the test environment's dependencies.

    Returns `run_shell`, bound to the new environment.
    """
    run_shell(ROOT, f"{sys.executable} -m venv --without-pip {environment_directory}")
    [site_packages] = environment_directory.glob("lib/python*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    run_shell(environment_directory, f"{PIP} --python bin/python install {OFFLINE_OPTIONS} --ignore-installed {source}")
    tools = f"{environment_directory / 'bin'}:{Path(sys.executable).parent}"
    return functools.partial(run_shell, tools=tools, HF_HUB_CACHE=str(hub_cache))


def update_params(project_directory, *updates):
    params = parse_yaml((project_directory / "params.yaml").read_bytes())
    for update in updates:
        for section_name, values in update.items():
            params[section_name] |= values
    (project_directory / "params.yaml").write_text(format_yaml(params))


def read_test_partition_ids(project_directory):
    ids = load_table(project_directory / "data/derived/labelled.parquet")["id"]
    states = load_state(project_directory / "data/derived/splits.safetensors")
    return [set(ids[Split.from_state(state).test]) for state in states]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return copy_checkout(tmp_path_factory.mktemp("checkout"))


@pytest.fixture(scope="module")
def hub_cache(tmp_path_factory, tiny_encoder):
    """A Hugging Face cache in which the default encoder's id resolves to the tiny encoder."""
    directory = tmp_path_factory.mktemp("hub")
    model_directory = directory / "models--sentence-transformers--all-mpnet-base-v2"
    revision = "0" * 40
    shutil.copytree(tiny_encoder, model_directory / "snapshots" / revision)
    (model_directory / "refs").mkdir()
    (model_directory / "refs/main").write_text(revision)
    return directory


@pytest.fixture(scope="module")
def wheel_shell(checkout, hub_cache, tmp_path_factory):
    """`run_shell` in an environment with the checkout's wheel installed."""
    wheel_directory = tmp_path_factory.mktemp("dist")
    run_shell(checkout, f"{PIP} wheel {OFFLINE_OPTIONS} --wheel-dir {wheel_directory} .")
    [wheel_path] = wheel_directory.glob("*.whl")
    return install_package(wheel_path, tmp_path_factory.mktemp("environment"), hub_cache)


def test_tutorial_commands_run(wheel_shell, arxiv, tmp_path, monkeypatch):
    monkeypatch.setattr(arxiv_server, "MAX_OFFSET", 10_000)
    new_corpus = make_corpus(10, seed=1).set_axis(make_ids(*range(1, 11)))
    arxiv.papers = [
        make_paper(number, title=row.title, text=row.text)
        for number, row in enumerate(new_corpus.itertuples(), start=1)
    ]
    library = make_corpus()[["title", "text", "label"]].rename(columns={"text": "Abstract"})
    library.to_csv(tmp_path / "library.csv", index=False)
    init_commands, serve_command, run_commands, *later_blocks = extract_code_blocks("docs/tutorial.md", "sh")
    arxiv_commands, update_commands, review_command, relabel_commands = later_blocks
    source_params, date_params = map(parse_yaml, extract_code_blocks("docs/tutorial.md", "yaml"))
    project_directory = tmp_path / "my-survey"
    predictions_path = project_directory / "outputs/filings.csv"
    labels_path = project_directory / "labels.csv"

    wheel_shell(tmp_path, init_commands)
    output = wheel_shell(project_directory, SERVE_SCRIPT.format(command=serve_command.strip()))
    assert '"labeled_count":60' in output and "startRouter" in output
    assert "co_author graph is omitted" in wheel_shell(project_directory, run_commands)
    models = json.loads((project_directory / "metrics/summary.json").read_text())["models"]
    assert models.keys() == {"fusion", "nb", "svm", "rf", "gb", "gcn@word_doc", "majority"}
    initial_test_ids = read_test_partition_ids(project_directory)

    test_params = {"models": {"classic": [], "gnn": []}, "arxiv": {"url": arxiv.url}}
    update_params(project_directory, source_params, test_params)
    wheel_shell(project_directory, arxiv_commands)
    assert len(pd.read_csv(predictions_path)) == 5
    update_params(project_directory, date_params)
    wheel_shell(project_directory, update_commands + review_command)
    predictions = pd.read_csv(predictions_path, dtype=str).set_index("id")
    assert predictions["label"].to_dict() == new_corpus["label"].to_dict()

    workbook_path = project_directory / "answers/review.xlsx"
    questions = read_sheet(workbook_path)
    answers = new_corpus["label"][questions["id"][questions["selection"] == "model"][:4]]
    write_sheet(questions.assign(label=questions["id"].map(answers).fillna("")), workbook_path)
    output = wheel_shell(project_directory, relabel_commands)
    assert parse_executed_stages(output) & {"scrape", "label", "featurize"} == {"label"}
    assert "metrics/summary.json" in output
    assert len(pd.read_csv(predictions_path)) == 10 - len(answers) < 10
    assert read_sheet(labels_path).set_index("id")["label"].to_dict() == answers.to_dict()
    assert read_test_partition_ids(project_directory) == initial_test_ids
    assert not re.search(r"^(data|outputs)/", wheel_shell(project_directory, "git ls-files"), re.MULTILINE)


def test_readme_commands_and_python_examples_run(wheel_shell, checkout):
    [commands] = [block for block in extract_code_blocks("README.md", "sh") if block.startswith("taxograph")]
    assert "weighted F1" in wheel_shell(checkout, commands)
    [output_path] = re.findall(r"taxograph predict .* -o (\S+)", commands)
    assert len(pd.read_csv(checkout / output_path)) == 170
    (checkout / "example.py").write_text("\n".join(extract_code_blocks("docs/python.md", "python")))
    assert "confidence" in wheel_shell(checkout, "python example.py")


def test_project_is_independent_of_the_installation_path_and_detects_an_upgrade(
    checkout, hub_cache, wheel_shell, tmp_path
):
    directory = tmp_path / "project"
    git_shell = install_package(f"git+file://{checkout}", directory / ".venv", hub_cache)
    run_command = functools.partial(git_shell, directory)
    make_corpus()[["text", "label"]].to_csv(directory / "texts.csv", index=False)
    run_command("taxograph init . --data texts.csv --set 'models.classic=[nb]' --set split.seeds=2 && dvc repro")
    run_command("taxograph train texts.csv -o data/model -m nb && taxograph predict data/model texts.csv -o out.csv")
    assert len(pd.read_csv(directory / "out.csv")) == 60
    untracked_paths = set(run_command("git ls-files --others --exclude-standard").split())
    assert untracked_paths == {"dvc.lock", "metrics/summary.json", "metrics/confusion.json", "metrics/curves.json"}
    run_command("git add --all && git commit --message baseline")
    for name in ("params.yaml", "dvc.yaml", "dvc.lock"):
        assert not re.search(rf"site-packages|\.venv|{re.escape(str(tmp_path))}", (directory / name).read_text())

    # A temporary experiment does not rerun the stages whose inputs are unchanged.
    output = run_command("dvc exp run --temp --copy-paths texts.csv -S 'models.classic=[]'")
    # DVC does not cache outputs/filings.csv, which users may edit, so the temporary copy regenerates it.
    assert parse_executed_stages(output) == {"train_classic", "predict", "evaluate", "report"}

    # With another installation of the same code, a clone reproduces the committed dvc.lock.
    run_command("git clone --quiet . ../clone && cp texts.csv ../clone")
    assert parse_executed_stages(wheel_shell(tmp_path / "clone", "dvc repro scrape")) == {"scrape"}
    assert wheel_shell(tmp_path / "clone", "git status --short") == ""

    # After the installed code changes, no stage runs until the upgrade, which invalidates only the affected stages.
    [module_path] = directory.glob(".venv/lib/python*/site-packages/taxograph/models/fusion/kernel_ridge.py")
    module_path.write_text(module_path.read_text() + "# a new release\n")
    [error] = run_command("python stages/label.py", expect_success=False).splitlines()
    assert "`taxograph init . --upgrade`" in error
    run_command("taxograph init . --upgrade")
    # The screening simulation in `evaluate` imports this module too.
    assert json.loads(run_command("dvc status --json")).keys() == {"train_fusion", "predict", "evaluate"}
