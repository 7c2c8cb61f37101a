"""The list of documents that changed class between two runs."""

import pandas as pd
import pytest

from taxograph.pipeline.runtime.class_changes import record_class_changes
from taxograph.pipeline.runtime.paths import CLASS_CHANGES_PATH


def make_predictions(labels_by_id):
    table = pd.DataFrame(labels_by_id.items(), columns=["id", "labels"])
    return table.assign(label=table["labels"].str[0], confidence=0.5, status="uncertain", title="A title")


@pytest.mark.parametrize(
    ("is_multi_label", "expected"), [(False, [["2", "a", "b"]]), (True, [["3", "a", "a; b"], ["2", "a", "b"]])]
)
def test_changes_list_the_documents_of_both_runs_with_another_class(is_multi_label, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert record_class_changes(make_predictions(dict.fromkeys("1234", "a")), is_multi_label) is None
    assert not CLASS_CHANGES_PATH.exists()

    predictions = make_predictions({"5": "b", "3": "a; b", "2": "b", "1": "a"})
    assert record_class_changes(predictions, is_multi_label) == len(expected)
    changes = pd.read_csv(CLASS_CHANGES_PATH, dtype=str)
    assert changes[["id", "previous_label", "label"]].to_numpy().tolist() == expected

    assert record_class_changes(predictions, is_multi_label) == 0
    assert pd.read_csv(CLASS_CHANGES_PATH).empty
