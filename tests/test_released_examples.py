"""The examples in the documentation of commit 543ea46, checked against the current code.

Python examples and `taxograph` commands run in-process, with tiny models, synthetic data and loopback mock servers.
The commands in `PARSE_ONLY_REASONS` do not run: their command lines are parsed and their settings validated.
"""

import contextlib
import json
import os
import re
import runpy
import shlex
import shutil
import threading
import tomllib
from importlib.util import find_spec
from pathlib import Path

import click
import pytest
from arxiv_server import arxiv_fixture, make_paper  # noqa: F401
from click.testing import CliRunner
from dvc.cli import parse_args as parse_dvc_arguments
from dvc.utils.hydra import to_hydra_overrides
from models.test_llm_endpoints import MockChatServer
from synthetic_data import ROOT, make_corpus

import taxograph
from taxograph.cli.main import main
from taxograph.config.model_spec import ModelSpec
from taxograph.config.overrides import parse_assignments
from taxograph.config.presets import get_paper_preset
from taxograph.config.schema import parse_config
from taxograph.corpus.readers import as_corpus, write_corpus
from taxograph.corpus.table_io import write_sheet
from taxograph.features.pretrained import resolve_model_id
from taxograph.utils.yaml_io import parse_yaml

EXAMPLES = json.loads((ROOT / "tests/saved/examples_543ea46.json").read_bytes())

PARSE_ONLY_REASONS = {
    r"^dvc ": "each run takes tens of seconds; test_end_to_end.py and tests/pipeline run DVC",
    r"^taxograph init (output|\.)": "test_end_to_end.py runs it with an installed wheel",
    r"--cluster": "requires a Dask cluster; test_parallel.py runs a local one",
    r"^accelerate launch": "requires several GPUs",
    r"--preset paper -m nb": "the preset's grid search takes minutes",
    r"^taxograph report papers.csv --(noise|teach)": "the example in first-paper.md runs the same options",
    r"^python benchmarks/": "requires the real datasets and models, and up to hours",
    r"^(pip install|make) ": "requires the package index",
}
# These commands involve no code or setting of this project.
EXTERNAL_COMMAND_PATTERN = r"(git|cd|head|export|dask|python3 -m venv|\.) "

PLACEHOLDERS = {
    "DATA": "papers.csv",
    "DIR": "output",
    "FILE": "cites.csv",
    "KIND": "co_author",
    "ENCODER": "minilm",
}
# The changes to benchmark command lines that CHANGELOG.md lists.
BENCHMARK_RENAMES = {
    "shortcuts.py": "approximations.py",
    "review_simulation.py": "review_simulation.py efficiency",
    "--door": "--interface",
    "--encoder-aside": "--stub-encoder",
    "--keep": "--shared-cache",
}
TINY_MODELS = dict.fromkeys(["mpnet", "minilm", "bert", "llama2"], "tiny-bert") | {"flan-t5-base": "tiny-t5"}
FAST_SETTINGS = ("split.seeds=1", "gnn.epochs=2", "gnn.hidden=8", "lm.epochs=1")
CORPUS = as_corpus(make_corpus(30))


def select_examples(language):
    examples = [example for example in EXAMPLES if example["language"] == language]
    return [pytest.param(example["code"], id=f"{example['page']}:{example['line']}") for example in examples]


@pytest.fixture(scope="module", autouse=True)
def tiny_models():
    """Make the ids of the pretrained models in the examples resolve to tiny models in the tests' hub cache."""
    hub_directory = Path(os.environ["HF_HUB_CACHE"])
    with contextlib.ExitStack() as cleanup:
        for alias, tiny_name in TINY_MODELS.items():
            link = hub_directory / f"models--{resolve_model_id(alias).replace('/', '--')}"
            link.symlink_to(hub_directory / f"models--example--{tiny_name}")
            cleanup.callback(link.unlink)
        yield


@pytest.fixture(autouse=True)
def example_files(tmp_path, monkeypatch):
    """Create the files that the examples refer to, in a temporary working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAXOGRAPH_JOBS", "1")
    Path("data").mkdir()
    shutil.copy(ROOT / "data/sample.csv", "data")
    shutil.copy(ROOT / "taxonomy.yaml", ".")
    for name in ("papers.csv", "scopus.csv", "large.jsonl", "data/derived/source.parquet"):
        write_corpus(CORPUS, name)
    library = CORPUS[["title", "text"]].assign(**{"Manual Tags": CORPUS["label"] + "; to read"})
    library.to_csv("library.csv", index=False)
    Path("classes.yaml").write_text("classes: [birds, ships, stars]\n")
    Path("library.bib").write_text("@article{swifts, title={Swifts}, abstract={Nests of swifts.}, groups={birds}}\n")
    Path("cites.csv").write_text("source,target\n0-0,0-3\n0-1,0-4\n0-2,0-5\n")
    Path("reading-list.txt").write_text("2401.00002\n")
    write_sheet(CORPUS[["title", "text"]].rename(columns={"text": "Notes"}).assign(date="2024"), "more.xlsx")


def run_cli(arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def split_commands(code):
    """Return the simple commands of a shell example, with placeholders and `$(taxograph ...)` expanded."""
    code = code.replace("\\\n", " ")
    code = re.sub(r"\$\(taxograph (.*?)\)", lambda match: run_cli(match[1].split()).strip(), code)
    code = re.sub(rf"\b({'|'.join(PLACEHOLDERS)})\b", lambda match: PLACEHOLDERS[match[1]], code)
    code = re.sub(r"^TAXOGRAPH_CLUSTER=\S+ ", "", code, flags=re.MULTILINE)
    return [shlex.split(command, comments=True) for command in re.split(r"\n+|&&", code.strip())]


def parse_command_line(command, arguments):
    """Parse `arguments` for a click command or group, and validate the settings and model names among them."""
    if isinstance(command, click.Group):
        return parse_command_line(command.commands[arguments[0]], arguments[1:])
    options = command.make_context(command.name, list(arguments)).params
    for parameter in command.params:
        if "--set" in parameter.opts:
            parse_config(parse_assignments(options[parameter.name]))
    for model_name in options.get("model_names", ()):
        ModelSpec.parse(model_name)
    return options


def check_dvc_command(arguments):
    """Parse a DVC command line, and check its stage names and each value of its `-S` options."""
    options = parse_dvc_arguments(arguments)
    if arguments[0] == "repro":
        assert set(options.targets) <= parse_yaml((ROOT / "dvc.yaml").read_bytes())["stages"].keys()
    default_params = parse_yaml((ROOT / "params.yaml").read_bytes())
    for override in to_hydra_overrides(getattr(options, "set_param", [])):
        section, key = override.key_or_group.split(".")
        assert key in default_params[section]
        values = override.sweep_iterator() if override.is_sweep_override() else [override.value()]
        for value in values:
            parse_config({override.key_or_group: value})


def check_benchmark_command(arguments, monkeypatch):
    command_line = shlex.join(arguments)
    for old_name, new_name in BENCHMARK_RENAMES.items():
        command_line = command_line.replace(old_name, new_name)
    script_path, *script_arguments = shlex.split(command_line)
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    parse_command_line(runpy.run_path(ROOT / script_path)["main"], script_arguments)


def check_parse_only_command(words, monkeypatch):
    program, *arguments = words
    match program:
        case "dvc":
            check_dvc_command(arguments)
        case "python":
            check_benchmark_command(arguments, monkeypatch)
        case "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
        case "pip":
            extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
            assert set(re.findall(r"\[(\w+)\]", arguments[-1])) <= extras.keys()
        case _:
            parse_command_line(main, words[words.index("taxograph") + 1 :])


def replace_dataset(arguments, options):
    """Replace a built-in dataset, which requires a download, with a file, and its preset with equivalent settings."""
    dataset = options.get("data")
    if dataset not in ("llm-surveys", "r8"):
        return arguments
    arguments = ["papers.csv" if argument == dataset else argument for argument in arguments]
    if options["preset"]:
        index = arguments.index("--preset")
        arguments[index : index + 2] = [f"--set={key}={value}" for key, value in get_paper_preset(dataset).items()]
    if "--edges" in arguments:
        arguments[arguments.index("--edges") + 1] = "cites.csv"
    return arguments


@contextlib.contextmanager
def serve_chat_api(backend):
    with MockChatServer(backend) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv(f"{backend.upper()}_API_KEY", "fake-key")
        patch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def run_taxograph_command(arguments, request):
    options = parse_command_line(main, arguments)
    settings = parse_assignments(options.get("assignments", ()))
    arguments = replace_dataset(arguments, options)
    if settings.get("gnn.engine") == "dgl" and not find_spec("dgl"):
        pytest.skip("DGL is not installed")
    if "preset" in options:
        arguments += [f"--set={setting}" for setting in FAST_SETTINGS]
    if "--seeds" in arguments:
        arguments += ["--seeds", "1"]
    if arguments[0] == "review":
        taxograph.train("papers.csv").save("outputs/model")
    if arguments[0] == "scrape":
        arxiv = request.getfixturevalue("arxiv")
        arxiv.papers = [make_paper(1), make_paper(2)]
        arguments += ["--url", arxiv.url]

    if "llm.backend" in settings:
        with serve_chat_api(settings["llm.backend"]) as server:
            output = run_cli([*arguments, f"--set=llm.base_url={server.url}"])
        assert server.requests
    else:
        output = run_cli(arguments)

    if "-o" in arguments:
        assert Path(arguments[arguments.index("-o") + 1]).exists()
    else:
        assert output.strip()


@pytest.mark.parametrize("code", select_examples("sh"))
def test_shell_example_runs_or_parses(code, request, monkeypatch):
    for words in split_commands(code):
        command_line = " ".join(words)
        if any(re.search(pattern, command_line) for pattern in PARSE_ONLY_REASONS):
            check_parse_only_command(words, monkeypatch)
        elif words[0] == "taxograph":
            run_taxograph_command(words[1:], request)
        else:
            assert re.match(EXTERNAL_COMMAND_PATTERN, command_line)


@pytest.mark.parametrize("code", select_examples("python"))
def test_python_example_runs(code):
    Path("example.py").write_text(code, encoding="utf-8")
    runpy.run_path("example.py", run_name="__main__")


@pytest.mark.parametrize("code", select_examples("yaml"))
def test_yaml_example_is_a_valid_taxonomy_or_settings(code):
    document = parse_yaml(code)
    if "classes" not in document:
        parse_config(document)
        return
    Path("example.yaml").write_text(code, encoding="utf-8")
    filer = taxograph.train(["a contract", "a comet"], "fusion", {"data.taxonomy": "example.yaml"})
    assert set(filer.model.classes_) == {"Law", "Others"}
