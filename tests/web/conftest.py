from contextlib import ExitStack, closing

import pytest
from fastapi.testclient import TestClient
from web_project import AUTHORIZATION, TOKEN, write_project

from taxograph.pipeline.workspace import Workspace
from taxograph.web.app import create_app
from taxograph.web.prediction_service import PredictionService


@pytest.fixture
def open_project(tmp_path, monkeypatch):
    """A function that takes the arguments of `write_project`, and returns a client of that project's app."""
    directory = tmp_path / "project"
    with ExitStack() as stack:

        def create_client(corpus, **options):
            write_project(directory, corpus, **options)
            monkeypatch.chdir(directory)
            workspace = stack.enter_context(closing(Workspace()))
            app = create_app(workspace, PredictionService(directory / "outputs/model"), TOKEN)
            return stack.enter_context(TestClient(app, "http://localhost:8765", headers=AUTHORIZATION))

        yield create_client
