"""The objects and the base class that handlers share."""

from typing import Annotated

from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict

from taxograph.pipeline.workspace import Workspace


class RequestBody(BaseModel):
    """A JSON body of the web app. An unknown field is an error, and so is a string that is not valid Unicode."""

    model_config = ConfigDict(extra="forbid", str_max_length=10_000)


async def get_workspace(request: Request) -> Workspace:
    """Return the workspace of the app that received `request`."""
    workspace: Workspace = request.app.state.workspace
    return workspace


WorkspaceDependency = Annotated[Workspace, Depends(get_workspace)]
