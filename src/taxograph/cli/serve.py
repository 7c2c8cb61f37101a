"""The `serve` command."""

import contextlib
import logging
import signal
import sys
from pathlib import Path

import click

from taxograph.pipeline.runtime.paths import MODEL_DIRECTORY, PARAMS_PATH
from taxograph.utils.exceptions import InputError
lazy from taxograph.pipeline.workspace import Workspace
lazy from taxograph.web.app import create_app
lazy from taxograph.web.prediction_service import PredictionService
lazy from taxograph.web.server import (
    RepeatedMessageFilter,
    format_link,
    get_token,
    open_browser,
    open_socket,
    run_server,
)


@click.command("serve")
@click.argument("project_directory", metavar="[PROJECT]", type=Path, required=False)
@click.option(
    "--model",
    "model_directory",
    metavar="DIR",
    type=Path,
    help="The model behind /api/predict. Without PROJECT, only the API is served.  [default: outputs/model]",
)
@click.option("--port", metavar="N", type=click.IntRange(0, 65535), help="[default: the first free port from 8765]")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--allow-host",
    "host_names",
    metavar="NAME",
    multiple=True,
    help="Another name under which clients reach the server.",
)
@click.option("--open/--no-open", "opens_browser", default=None, help="Open a browser.  [default: in a terminal]")
def serve_project(
    project_directory: Path | None,
    model_directory: Path | None,
    port: int | None,
    host: str,
    host_names: tuple[str, ...],
    opens_browser: bool | None,
) -> None:
    """Label the documents of PROJECT (default: this directory) in a browser, and serve predictions over HTTP."""
    has_project = project_directory is not None or model_directory is None
    directory = project_directory or Path()
    if has_project and not (directory / PARAMS_PATH).is_file():
        raise InputError(
            f"{directory.resolve()} is not a project. Run `taxograph init DIR --data FILE`, or pass --model."
        )
    for handler in logging.getLogger("taxograph").handlers:
        handler.addFilter(RepeatedMessageFilter())
    token = get_token()
    prediction_service = PredictionService((model_directory or directory / MODEL_DIRECTORY).absolute())
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(open_socket(host, port))
        if model_directory:
            prediction_service.warm_up()
        workspace = None
        if has_project:
            stack.enter_context(contextlib.chdir(directory))
            workspace = stack.enter_context(contextlib.closing(Workspace()))
        app = create_app(workspace, prediction_service, token, [host, *host_names])
        link = format_link(listener, token)
        click.echo(f"Taxograph is running at {link}")
        click.echo("Press Ctrl+C to stop it.", err=True)
        if opens_browser or (opens_browser is None and has_project and sys.stdout.isatty()):
            open_browser(link)
        # uvicorn raises a signal again after its shutdown. As an exception, it lets the background processes be ended.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            run_server(app, listener)
