"""The tables that `dvc plots` renders."""

import pandas as pd

from taxograph.evaluation.metrics import compute_confusion_matrix
from taxograph.evaluation.results import Results

MAX_POINTS_PER_CURVE = 40
CURVE_COLUMNS = ["model", "epoch", "train_loss", "validation_loss", "validation_accuracy"]


def build_confusion_table(results: Results) -> pd.DataFrame:
    """Return the nonzero cells of the top-ranked model's confusion matrix, summed over all splits.

    The columns are `model`, `actual`, `predicted` and `documents`. Without predictions, the table is empty.
    """
    if not results.predictions:
        return pd.DataFrame()
    model_name = results.ranking()[0]
    class_names, counts = compute_confusion_matrix(*results.concatenate_splits(model_name))
    rows, columns = counts.nonzero()
    cells = {"actual": class_names[rows], "predicted": class_names[columns], "documents": counts[rows, columns]}
    return pd.DataFrame({"model": model_name} | cells).sort_values(["actual", "predicted"], ignore_index=True)


def build_curve_table(results: Results) -> pd.DataFrame:
    """Return the first split's subsampled learning curves, with the columns in `CURVE_COLUMNS`."""
    rows = []
    for model_name, predictions in results.predictions.items():
        history = predictions[0].history
        stride = len(history) // MAX_POINTS_PER_CURVE + 1
        for index in range(0, len(history), stride):
            rows.append({"model": model_name, "epoch": index + 1} | history[index])
    return pd.DataFrame(rows, columns=CURVE_COLUMNS).round(3)
