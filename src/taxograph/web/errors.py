"""Conversion of exceptions to responses of the form {"detail": MESSAGE}."""

import json
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field

from taxograph.utils.exceptions import InputError

MAX_LISTED_ERRORS = 5


class ErrorResponse(BaseModel):
    """The body of every response with a status of 400 or above."""

    detail: str = Field(description="One line that names the field or the cause.")


def add_error_handlers(app: FastAPI) -> None:
    """Make `app` answer invalid requests with 422, an InputError with 400 and an OSError with 500."""

    @app.exception_handler(RequestValidationError)
    def handle_validation_error(request: Request, error: RequestValidationError) -> Response:
        return _make_response(422, " ".join(map(_format_field_error, error.errors()[:MAX_LISTED_ERRORS])))

    @app.exception_handler(InputError)
    def handle_input_error(request: Request, error: InputError) -> Response:
        return _make_response(400, str(error))

    @app.exception_handler(OSError)
    def handle_os_error(request: Request, error: OSError) -> Response:
        return _make_response(500, f"A file cannot be read or written: {error}")


def _make_response(status_code: int, message: str) -> Response:
    # The message may quote a lone surrogate from the request, which only ASCII-escaped JSON can carry.
    return Response(json.dumps({"detail": message}), status_code, media_type="application/json")


def _format_field_error(error: dict[str, Any]) -> str:
    """Return a sentence such as "documents[0].title: Input should be a valid string."."""
    if error["type"] == "json_invalid":
        return "body: Input should be valid JSON."
    location, *keys = error["loc"]
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")
    return f"{path or location}: {error['msg'].removeprefix('Value error, ')}."
