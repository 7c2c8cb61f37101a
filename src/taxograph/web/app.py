"""Assembly of the ASGI application."""

import mimetypes
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from taxograph.pipeline.workspace import Workspace
from taxograph.web.errors import add_error_handlers
from taxograph.web.prediction_service import PredictionService
from taxograph.web.routes import collection, files, labeling, predict, progress, taxonomy
from taxograph.web.security import REPORT_PATH, STATIC_PREFIX, SecurityMiddleware, derive_report_token

STATIC_DIRECTORY = Path(__file__).with_name("static")


def create_app(
    workspace: Workspace | None, prediction_service: PredictionService, token: str, host_names: Iterable[str] = ()
) -> FastAPI:
    """Create the application.

    Parameters
    ----------
    workspace : Workspace or None
        The project in the working directory. With None, only the prediction API and its page are served.
    prediction_service : PredictionService
    token, host_names
        See `SecurityMiddleware`.
    """
    # FastAPI's own documentation pages load scripts from a CDN.
    app = FastAPI(
        title="Taxograph API",
        version=version("taxograph"),
        docs_url=None,
        redoc_url=None,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.workspace = workspace
    app.state.prediction_service = prediction_service
    app.state.leases = {}
    app.state.report_url = f"{REPORT_PATH}?token={derive_report_token(token)}"
    app.add_middleware(SecurityMiddleware, token=token, host_names=host_names)
    add_error_handlers(app)
    # The middleware checks the token. This dependency declares it in the OpenAPI document.
    app.include_router(predict.router, dependencies=[Depends(HTTPBearer())])
    if workspace:
        for module in (labeling, collection, taxonomy, progress, files):
            app.include_router(module.router, include_in_schema=False)

    @app.get("/", include_in_schema=False)
    def get_home_page() -> FileResponse:
        return FileResponse(STATIC_DIRECTORY / ("index.html" if workspace else "api.html"))

    @app.get("/docs", include_in_schema=False)
    def get_api_page() -> FileResponse:
        return FileResponse(STATIC_DIRECTORY / "api.html")

    # The Windows registry may map .js to text/plain, and a browser refuses such a module.
    mimetypes.add_type("text/javascript", ".js")
    app.mount(STATIC_PREFIX.rstrip("/"), StaticFiles(directory=STATIC_DIRECTORY))
    return app
