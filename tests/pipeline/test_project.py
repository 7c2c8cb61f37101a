"""Creation and upgrade of a user's project."""

import re
import tarfile

import pytest
from shell import parse_executed_stages, run_shell
from synthetic_data import ROOT

from taxograph import InputError, Taxonomy
from taxograph.config.schema import parse_config
from taxograph.pipeline.artifacts import check_pipeline_outputs
from taxograph.pipeline.params_editing import add_missing_keys, convert_sections_to_block_style
from taxograph.pipeline.runtime.code_digest import compute_code_digest, compute_stage_digests
from taxograph.pipeline.scaffold import init_project
from taxograph.pipeline.upgrade import upgrade_project
from taxograph.utils.yaml_io import parse_yaml

UPGRADE_COMMAND = "`taxograph init . --upgrade`"
OLD_INSTALLATION_PATH = "/opt/example/site-packages/taxograph"


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


def test_code_digest_depends_only_on_source_names_and_contents(tmp_path):
    def compute_digest(directory_name, contents):
        return compute_code_digest(write_files(tmp_path / directory_name, contents), ["package"])

    expected = compute_digest("original", {"package/a.py": b"x = 1\n"})
    generated_files = {"package/__pycache__/a.cpython-315.pyc": b"1", "package/.DS_Store": b"2"}
    assert compute_digest("windows", {"package/a.py": b"x = 1\r\n"} | generated_files) == expected
    assert compute_digest("edited", {"package/a.py": b"x = 2\n"}) != expected
    assert compute_digest("renamed", {"package/b.py": b"x = 1\n"}) != expected


def test_missing_keys_are_added_without_changing_other_lines():
    template = "a:\n  w: 0\n  x: 1 # on x\n  y: 2\n  z: 3\nb:\n  k: 4\nc: # on c\n  k: 5\n"
    text = "# header\na:   # mine\n    w:\n    - 7\n    # above y\n    y: 1e-3   # mine\n\n# above b\nb:\n"
    assert add_missing_keys(text, template) == (
        "# header\na:   # mine\n    w:\n    - 7\n    x: 1 # on x\n    # above y\n    y: 1e-3   # mine\n    z: 3\n"
        "\n# above b\nb:\n  k: 4\n\nc: # on c\n  k: 5\n"
    )


def test_missing_keys_are_added_to_flow_style_sections():
    text = convert_sections_to_block_style("a: {x: [7, 8]} # mine\nb: {}\n")
    text = add_missing_keys(text, "a:\n  x: 1\n  y: 2\nb:\n  k: 3\n")
    assert parse_yaml(text) == {"a": {"x": [7, 8], "y": 2}, "b": {"k": 3}}
    assert "# mine" in text


def test_init_writes_a_taxonomy_and_upgrade_restores_missing_keys_and_digests(tmp_path):
    (tmp_path / "in.csv").write_text("Body;Theme\na;None\nb;1\nc;A: b\nd;a:  B\ne;A: b\n")
    directory = tmp_path / "project"
    config = parse_config({"data.columns": {"label": "Theme"}, "arxiv.until": "2024-01-05"})
    init_project(directory, str(tmp_path / "in.csv"), config)
    assert Taxonomy.read(directory / "taxonomy.yaml").names == ["1", "A: b", "None"]
    with pytest.raises(InputError, match=r"already has dvc\.yaml"):
        init_project(directory, None, parse_config())

    params_text = (directory / "params.yaml").read_text()
    assert parse_yaml(params_text)["arxiv"]["until"] == "2024-01-05"
    outdated_text = re.sub(r"sha256-\w+", "sha256-0", params_text).replace("  patience: 60\n", "")
    (directory / "params.yaml").write_text(outdated_text)
    upgrade_project(directory)
    assert (directory / "params.yaml").read_text() == params_text

    (directory / "stages/label.py").write_text("# edited\n")
    with pytest.raises(InputError, match="uncommitted changes"):
        upgrade_project(directory)


def test_project_of_543ea46_names_the_upgrade_command_and_runs_after_it(tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests/saved/project_543ea46.tar.gz") as archive:
        archive.extractall(tmp_path)
    run_shell(tmp_path, "git init --quiet && git add --all && git commit --quiet --message baseline")
    [error] = run_shell(tmp_path, "python stages/scrape.py", expect_success=False).splitlines()
    assert UPGRADE_COMMAND in error

    old_text = (tmp_path / "params.yaml").read_text()
    upgrade_project(tmp_path)
    new_text = (tmp_path / "params.yaml").read_text()
    old_lines = old_text.replace(f"  package: {OLD_INSTALLATION_PATH}\n", "").splitlines()
    old_lines = list(filter(None, old_lines))
    assert [line for line in new_text.splitlines() if line in old_lines] == old_lines
    assert run_shell(tmp_path, "git check-ignore library.nbib labels.csv").split() == ["library.nbib"]
    assert parse_yaml(new_text)["project"] == {"code": compute_stage_digests()}
    assert OLD_INSTALLATION_PATH not in new_text + (tmp_path / "dvc.lock").read_text()
    assert parse_executed_stages(run_shell(tmp_path, "dvc repro label")) == {"scrape", "label"}

    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="has not completed with the installed Taxograph"):
        check_pipeline_outputs()


def test_project_without_data_commits_the_sample(tmp_path):
    init_project(tmp_path, None, parse_config())
    assert run_shell(tmp_path, "git ls-tree -r --name-only HEAD data").split() == ["data/sample.csv"]
