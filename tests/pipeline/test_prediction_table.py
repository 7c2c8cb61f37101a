"""The report's use of the table that the `predict` stage writes."""

import pandas as pd
import pytest
from synthetic_data import make_corpus

import taxograph
from taxograph.config.schema import Config
from taxograph.corpus.sources import load_collection
from taxograph.corpus.table_io import write_sheet
from taxograph.pipeline.artifacts import read_prediction_table
from taxograph.report.tables import build_document_rows


def test_document_without_text_has_no_confidence(tmp_path):
    corpus = make_corpus()
    documents = pd.DataFrame({"id": ["full", "empty"], "text": [corpus["text"][0], ""]})
    predictions = taxograph.train(corpus, "nb").predict(documents)
    write_sheet(predictions, tmp_path / "filings.csv")
    table = read_prediction_table(tmp_path / "filings.csv")
    full_row, empty_row = build_document_rows(load_collection(documents, Config()), table)
    assert full_row["confidence"] == pytest.approx(predictions["confidence"][0], abs=1e-3)
    assert empty_row["status"] == "no_text"
    assert "confidence" not in empty_row
