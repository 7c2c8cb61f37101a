"""Save a model once per filesystem call, and send the saving process a signal before that call.

Usage: interrupted_saves.py MODEL_DIRECTORY INITIAL_DIRECTORY OUTPUT_DIRECTORY SIGNAL_NAME

OUTPUT_DIRECTORY/N is a copy of INITIAL_DIRECTORY after a save that received the signal before call N.
The directory with the highest N is the result of a complete save.
"""

import itertools
import os
import shutil
import signal
import sys
import traceback
from pathlib import Path

from taxograph import load

FILESYSTEM_FUNCTIONS = {"mkdir", "write", "fsync", "replace", "unlink", "rmdir"}
FILESYSTEM_MODULES = {"posix", "_io"}
EXIT_COMPLETED = 0
EXIT_FAILED = 1
EXIT_INTERRUPTED = 2


def is_filesystem_function(function):
    module_name = function.__module__ or type(function.__self__).__module__
    return function.__name__ in FILESYSTEM_FUNCTIONS and module_name in FILESYSTEM_MODULES


def save_with_signal(filer, directory, call_index, signal_number):
    """Return the exit code for a save that receives `signal_number` before the filesystem call `call_index`."""
    call_indices = itertools.count()

    def handle_profile_event(frame, event, function):
        if event == "c_call" and is_filesystem_function(function) and next(call_indices) == call_index:
            signal.raise_signal(signal_number)

    sys.setprofile(handle_profile_event)
    try:
        filer.save(directory)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except Exception:
        traceback.print_exc()
        return EXIT_FAILED
    return EXIT_COMPLETED


def main():
    model_directory, initial_directory, output_directory, signal_name = sys.argv[1:]
    # A process that a shell starts in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    filer = load(model_directory)
    # A first save resolves the lazy imports and builds the config serializer once, instead of in every child.
    filer.save(model_directory)
    for call_index in itertools.count():
        directory = shutil.copytree(initial_directory, Path(output_directory) / str(call_index))
        process_id = os.fork()
        if process_id == 0:
            os._exit(save_with_signal(filer, directory, call_index, signal.Signals[signal_name]))
        _, status = os.waitpid(process_id, 0)
        exit_code = os.waitstatus_to_exitcode(status)
        if exit_code not in (EXIT_INTERRUPTED, -signal.SIGKILL):
            sys.exit(exit_code)


if __name__ == "__main__":
    main()
