"""Estimates of progress, the pipeline run and the report."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np
from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse

from taxograph.active_learning.labeling_progress import compute_learning_curve, estimate_accuracy
from taxograph.corpus.label_matrix import LabelSource
from taxograph.corpus.screening_labels import INCLUDE
from taxograph.pipeline.runtime.paths import REPORT_DIRECTORY
from taxograph.report.output_files import PAGE_NAME
from taxograph.web.dependencies import WorkspaceDependency
from taxograph.web.security import REPORT_PATH

REPORT_FILE_PATH = REPORT_DIRECTORY / PAGE_NAME
# The page declares its own policy. The sandbox gives it another origin, in which the token is not stored.
REPORT_POLICY = "sandbox allow-scripts allow-popups allow-popups-to-escape-sandbox; frame-ancestors 'none'"

router = APIRouter()


@router.get("/api/progress")
def get_progress(workspace: WorkspaceDependency) -> dict[str, Any]:
    """Return the accuracy, the learning curve and the statuses or, in screening, the position of each include."""
    with workspace.open_session() as session:
        if screening := session.screening:
            decisions = screening.decisions[screening.get_reading_order()]
            return {"read_count": len(decisions), "include_positions": np.flatnonzero(decisions == INCLUDE).tolist()}
        predictions = workspace.get_predictions()
        sample_rows = predictions.sample_rows
        is_draw = np.array([session.states[row].source == LabelSource.RANDOM_DRAW for row in sample_rows], bool)
        estimate = estimate_accuracy(session, sample_rows)
        draw_estimate = None if is_draw.all() else estimate_accuracy(session, sample_rows[is_draw])
        return {
            "estimate": asdict(estimate) if estimate else None,
            "draw_estimate": asdict(draw_estimate) if draw_estimate else None,
            "curve": list(map(asdict, compute_learning_curve(session, sample_rows))),
            "status_counts": Counter(predictions.statuses.tolist()),
            "target_precision": session.config.predict.target_precision,
            "missing_sample_count": predictions.acceptance.missing_count,
        }


@router.get("/api/pipeline")
def get_pipeline_status(request: Request, workspace: WorkspaceDependency) -> dict[str, Any]:
    """Return the state of the latest run that this server started, and the time at which the report was written."""
    run = workspace.pipeline_run
    return {
        "status": run.status if run else None,
        "log_lines": list(run.log_lines.copy()) if run else [],
        "report_url": request.app.state.report_url,
        "report_time": REPORT_FILE_PATH.stat().st_mtime if REPORT_FILE_PATH.is_file() else None,
    }


@router.post("/api/pipeline")
def start_pipeline(request: Request, workspace: WorkspaceDependency) -> dict[str, Any]:
    """Start `dvc repro` in the background."""
    workspace.start_pipeline()
    return get_pipeline_status(request, workspace)


@router.get(REPORT_PATH)
def get_report() -> FileResponse:
    """Return the page that the last run wrote."""
    if not REPORT_FILE_PATH.is_file():
        raise HTTPException(404, f"{REPORT_FILE_PATH} does not exist. Run `dvc repro`.")
    return FileResponse(REPORT_FILE_PATH, headers={"Content-Security-Policy": REPORT_POLICY})
