"""The documents whose predicted class differs from that of the previous run.

Both files depend on earlier runs, so neither is an output of a stage.
"""

import pandas as pd

from taxograph.corpus.schema import load_table, save_table
from taxograph.corpus.table_io import write_sheet
from taxograph.pipeline.runtime.output_backups import back_up_modified_file
from taxograph.pipeline.runtime.paths import CLASS_CHANGES_PATH, PREVIOUS_CLASSES_PATH
from taxograph.utils.owned_outputs import write_owned_output

CHANGE_COLUMNS = ["id", "previous_label", "label", "confidence", "status", "title"]


def find_class_changes(previous: pd.DataFrame, current: pd.DataFrame) -> pd.DataFrame:
    """Return the `CHANGE_COLUMNS` of the rows of `current` whose `id` has another `label` in `previous`."""
    previous_labels = previous[["id", "label"]].rename(columns={"label": "previous_label"})
    common_rows = current.merge(previous_labels, on="id")
    return common_rows.loc[common_rows["label"] != common_rows["previous_label"], CHANGE_COLUMNS]


def record_class_changes(predictions: pd.DataFrame, is_multi_label: bool) -> int | None:
    """Write the changes since the previous call to `CLASS_CHANGES_PATH`, and store `predictions` for the next call.

    Returns
    -------
    int or None
        The number of documents that changed class, or None on the first call.
    """
    current = predictions.assign(label=predictions["labels"]) if is_multi_label else predictions
    change_count = None
    if PREVIOUS_CLASSES_PATH.is_file():
        changes = find_class_changes(load_table(PREVIOUS_CLASSES_PATH), current)
        back_up_modified_file(CLASS_CHANGES_PATH)
        with write_owned_output(CLASS_CHANGES_PATH) as temporary_path:
            write_sheet(changes, temporary_path)
        change_count = len(changes)
    save_table(current[["id", "label"]], PREVIOUS_CLASSES_PATH)
    return change_count
