"""Instrumentation that Python loads in each stage of the pipeline test.

At exit, it appends the stage's arguments, the settings it read and the modules it imported to the file `$STAGE_LOG`.
"""

import atexit
import json
import os
import sys
from pathlib import Path


def install_recorder():
    sys.path.insert(0, str(Path("src").resolve()))
    from taxograph.config.base import ConfigSection
    from taxograph.config.schema import Config

    sys.path.pop(0)
    keys_by_attribute = {
        (section.annotation, name): f"{section_name}.{field.alias or name}"
        for section_name, section in Config.model_fields.items()
        for name, field in section.annotation.model_fields.items()
    }
    read_keys = set()
    original_validate = Config.model_validate

    def get_and_record_attribute(section, name):
        if key := keys_by_attribute.get((type(section), name)):
            read_keys.add(key)
        return object.__getattribute__(section, name)

    def validate_without_recording(values):
        # Validators read the settings of every section, and do not affect a stage's outputs.
        previous_keys = set(read_keys)
        config = original_validate(values)
        read_keys.intersection_update(previous_keys)
        return config

    def write_record():
        modules = [module for name, module in sys.modules.items() if name.split(".")[0] in ("taxograph", "common")]
        files = [os.path.relpath(module.__file__) for module in modules]
        with Path(os.environ["STAGE_LOG"]).open("a") as log:
            print(json.dumps({"argv": sys.argv, "keys": sorted(read_keys), "files": files}), file=log)

    ConfigSection.__getattribute__ = get_and_record_attribute
    Config.model_validate = validate_without_recording
    atexit.register(write_record)


if len(sys.orig_argv) > 1 and sys.orig_argv[1].startswith("stages/"):
    install_recorder()
