"""Consistency of params.yaml, the docs and the configuration schema. import-linter checks the import order."""

import subprocess
import sys

from synthetic_data import ROOT

from taxograph.config.schema import flatten_params, get_setting_keys, parse_config
from taxograph.utils.yaml_io import parse_yaml

IMPORT_SIDE_EFFECT_CHECK = """
import logging, os, torch
environment = dict(os.environ)
import taxograph.utils.torch_device, taxograph.utils.parallel, taxograph.utils.process, taxograph.cli.main
assert dict(os.environ) == environment
assert torch.backends.cuda.cudnn_sdp_enabled()
assert not logging.getLogger("taxograph").handlers
"""


def test_params_yaml_holds_the_library_defaults():
    params = flatten_params(parse_yaml((ROOT / "params.yaml").read_bytes()))
    params = {key: value for key, value in params.items() if not key.startswith("project.")}
    assert params.keys() == set(get_setting_keys())
    expected = parse_config({"data.labels": "labels.csv", "data.taxonomy": "taxonomy.yaml"})
    assert parse_config(params).to_params() == expected.to_params(include_defaults=True)


def test_every_setting_is_documented():
    pages = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert [key for key in get_setting_keys() if f"`{key}`" not in pages] == []


def test_importing_the_library_changes_no_process_state():
    subprocess.run([sys.executable, "-c", IMPORT_SIDE_EFFECT_CHECK], check=True)
