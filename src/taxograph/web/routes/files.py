"""Uploads and exports."""

import hashlib
import re
import tempfile
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from taxograph.active_learning.labeling_export import export_session, list_export_suffixes
from taxograph.corpus.formats.documents import DOCUMENT_READERS
from taxograph.pipeline.collection_file import DATA_DIRECTORY, add_to_collection
from taxograph.pipeline.workspace import Workspace
from taxograph.utils.exceptions import InputError
from taxograph.web.dependencies import WorkspaceDependency
from taxograph.web.security import UPLOAD_PATH

UPLOAD_DIRECTORY = DATA_DIRECTORY / "uploads"
MAX_FILE_NAME_LENGTH = 60

router = APIRouter()


@router.post(UPLOAD_PATH)
async def import_upload(
    name: Annotated[str, Query(min_length=1)], request: Request, workspace: WorkspaceDependency
) -> dict[str, Any]:
    """Store the request's body in `UPLOAD_DIRECTORY`, and merge its documents. The suffix of `name` is the format."""
    return await run_in_threadpool(_merge_upload, workspace, name, await request.body())


@router.get("/api/export")
def export_documents(suffix: str, workspace: WorkspaceDependency, include_uncertain: bool = False) -> Response:
    """Return the collection as a file of the format `suffix`."""
    with workspace.open_session() as session:
        if suffix not in list_export_suffixes(session):
            raise InputError(f"suffix={suffix!r} is not one of {', '.join(list_export_suffixes(session))}.")
        DATA_DIRECTORY.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=DATA_DIRECTORY, prefix=".export-") as directory:
            path = Path(directory) / f"export{suffix}"
            export_session(session, workspace.get_predictions(), path, include_uncertain=include_uncertain)
            return Response(path.read_bytes(), media_type="application/octet-stream")


def _merge_upload(workspace: Workspace, name: str, content: bytes) -> dict[str, Any]:
    safe_name = re.sub(r"[^\w.-]+", "_", name)[-MAX_FILE_NAME_LENGTH:]
    path = UPLOAD_DIRECTORY / f"{hashlib.sha256(content).hexdigest()[:8]}-{safe_name}"
    input_path = path
    # The readers accept a PDF, Word or HTML document only as a member of a directory.
    if path.suffix.lower() in DOCUMENT_READERS:
        path = input_path / path.name
    with workspace.open_session() as session:
        is_new = not path.exists()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        try:
            file_import = add_to_collection(session.config, session.corpus, input_path)
        except InputError as error:
            if is_new:
                path.unlink()
                if input_path.is_dir():
                    input_path.rmdir()
            raise InputError(str(error).replace(str(path), name).replace(str(input_path), name)) from None
    result = file_import.merge_result
    return {
        "record_count": file_import.record_count,
        "added_count": result.added_count,
        "merged_count": len(result.merged_records),
        "label_conflict_count": len(result.label_conflicts),
        "columns": file_import.read_report.format_columns(),
    }
