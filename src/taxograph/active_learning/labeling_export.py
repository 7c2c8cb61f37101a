"""Export of a labeling session's labels and current predictions."""

from pathlib import Path

import numpy as np
import pandas as pd

from taxograph.active_learning.labeling_predictions import SessionPredictions
from taxograph.active_learning.labeling_session import LabelingSession
from taxograph.active_learning.screening_export import EXPORT_SUFFIXES as SCREENING_EXPORT_SUFFIXES
from taxograph.active_learning.screening_export import export_decisions
from taxograph.corpus.label_matrix import LABEL_SEPARATOR, LabelMatrix
from taxograph.corpus.labels import LabeledCorpus
from taxograph.inference.export import EXPORT_SUFFIXES, LABELED_STATUS, write_export
from taxograph.inference.status import Status


def list_export_suffixes(session: LabelingSession) -> tuple[str, ...]:
    """Return the file suffixes that `export_session` accepts."""
    return SCREENING_EXPORT_SUFFIXES if session.screening else EXPORT_SUFFIXES


def export_session(
    session: LabelingSession, predictions: SessionPredictions, path: Path, *, include_uncertain: bool = False
) -> None:
    """Write every document to `path`, as `taxograph export` or `taxograph screen` does."""
    if session.screening:
        export_decisions(session.screening, path)
        return
    labels = LabelMatrix.from_rows([state.labels for state in session.states])
    predicted_cells = [LABEL_SEPARATOR.join(predictions.get_labels(row)) for row in range(len(labels))]
    statuses = np.where(predictions.statuses == "skipped", Status.UNCERTAIN.value, predictions.statuses)
    columns = {
        "labels": np.where(labels.is_labeled, "", predicted_cells),
        "status": np.where(labels.is_labeled, LABELED_STATUS, statuses),
        "confidence": np.where(labels.is_labeled | ~session.has_text, np.nan, predictions.confidences.round(4)),
    }
    labeled_corpus = LabeledCorpus(session.corpus, session.taxonomy, labels)
    class_names = predictions.class_names
    write_export(labeled_corpus, pd.DataFrame(columns), class_names, path, include_uncertain=include_uncertain)
