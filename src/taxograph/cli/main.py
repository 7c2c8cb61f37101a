"""The `taxograph` command."""

import contextlib
import io
import sys
from typing import Any

import click

from taxograph.cli.audit import audit_corpus
from taxograph.cli.cache import manage_caches
from taxograph.cli.compare import compare_models
from taxograph.cli.discover import discover_classes
from taxograph.cli.experiment import run_experiment
from taxograph.cli.export import export_documents
from taxograph.cli.graph import describe_graph
from taxograph.cli.import_ import import_documents
from taxograph.cli.init import set_up_project
from taxograph.cli.predict import predict_labels
from taxograph.cli.preset import print_preset
from taxograph.cli.report import build_report
from taxograph.cli.review import write_review_sheet
from taxograph.cli.scrape import scrape_papers
from taxograph.cli.screen import screen_records
from taxograph.cli.serve import serve_project
from taxograph.cli.taxonomy import manage_taxonomy
from taxograph.cli.train import train_model
from taxograph.utils.distributed import is_main_process
from taxograph.utils.exceptions import InputError
from taxograph.utils.process import configure_process

COMMANDS = [
    audit_corpus,
    build_report,
    compare_models,
    describe_graph,
    discover_classes,
    export_documents,
    import_documents,
    manage_caches,
    manage_taxonomy,
    predict_labels,
    print_preset,
    run_experiment,
    scrape_papers,
    screen_records,
    serve_project,
    set_up_project,
    train_model,
    write_review_sheet,
]


class CommandGroup(click.Group):
    """A group that configures the process, and reports an InputError or OSError as a one-line message."""

    def invoke(self, ctx: click.Context) -> Any:
        configure_process()
        # Under `accelerate launch`, every process runs the command, and only the main process prints results.
        stdout = sys.stdout if is_main_process() else io.StringIO()
        try:
            with contextlib.redirect_stdout(stdout):
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(
    cls=CommandGroup,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="taxograph")
def main() -> None:
    """Classify documents into your own taxonomy, and compare classification methods.

    DATA is a file, or a built-in dataset: llm-surveys, 20ng, r8, r52, ohsumed, mr.
    """
