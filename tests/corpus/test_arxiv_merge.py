"""Merging fetched papers into the records of `data.path`, with `data.source=arxiv`."""

import pandas as pd
import pytest
from arxiv_server import arxiv_fixture, make_ids  # noqa: F401

from taxograph.config.schema import parse_config
from taxograph.corpus.sources import load_source
from taxograph.utils.exceptions import InputError


@pytest.fixture
def config(arxiv):
    arxiv_params = {"url": arxiv.url, "query": "cat:cs.CL", "until": "2024-01-03"}
    return parse_config({"data.source": "arxiv", "arxiv": arxiv_params})


def load_with_records(config, directory, records):
    path = directory / "records.csv"
    pd.DataFrame(records).to_csv(path, index=False)
    return load_source(config.with_overrides({"data.path": str(path)}))


def test_default_data_path_is_not_merged(config):
    corpus = load_source(config)
    assert corpus["id"].tolist() == make_ids(1, 2, 3)
    assert corpus.loc[0, ["title", "text", "label", "date"]].tolist() == ["Title 1", "Abstract 1.", "", "2024-01-01"]


def test_existing_cells_are_preserved_and_empty_cells_are_filled(config, tmp_path):
    records = [
        {"id": "https://arxiv.org/abs/2401.00002v4", "title": "My title", "text": "", "label": "A"},
        {"id": "report-7", "title": "Elsewhere", "text": "Not on arXiv.", "label": "B"},
    ]
    corpus = load_with_records(config, tmp_path, records)
    assert corpus[["id", "title", "text", "label", "authors"]].to_numpy().tolist() == [
        ["2401.00002", "My title", "Abstract 2.", "A", ["Ada Writer2"]],
        ["report-7", "Elsewhere", "Not on arXiv.", "B", []],
        ["2401.00001", "Title 1", "Abstract 1.", "", ["Ada Writer1"]],
        ["2401.00003", "Title 3", "Abstract 3.", "", ["Ada Writer3"]],
    ]


def test_record_matches_by_title_and_either_abstract_or_author(config, tmp_path):
    records = [
        {"id": "same-text", "title": "TITLE 1.", "text": "Abstract  1", "authors": ""},
        {"id": "same-author", "title": "Title 2", "text": "Reworded.", "authors": "Ada Writer2"},
        {"id": "same-title-only", "title": "Title 3", "text": "Another paper.", "authors": "Bo Other"},
    ]
    corpus = load_with_records(config, tmp_path, records)
    assert corpus["id"].tolist() == ["same-text", "same-author", "same-title-only", "2401.00003"]


def test_record_matches_by_url(config, tmp_path):
    record = {"Key": "ZOT3RO", "Title": "An earlier title", "Url": "http://arxiv.org/pdf/2401.00002v1"}
    corpus = load_with_records(config, tmp_path, [record])
    assert corpus["id"].tolist() == ["ZOT3RO", *make_ids(1, 3)]
    assert corpus["text"][0] == "Abstract 2."


def test_duplicate_records_retain_their_ids_and_labels(config, tmp_path, caplog):
    records = [
        {"id": "2401.00001v1", "text": "Version 1.", "label": "A"},
        {"id": "2401.00001v2", "text": "Version 2.", "label": "B"},
    ]
    corpus = load_with_records(config, tmp_path, records)
    assert corpus["id"].tolist() == ["2401.00001v1", "2401.00001v2", *make_ids(2, 3)]
    assert corpus["label"].tolist() == ["A", "B", "", ""]
    assert "more than once" in caplog.text


def test_invalid_input_raises_before_any_request(arxiv, config, tmp_path):
    with pytest.raises(InputError, match=r"missing\.csv"):
        load_source(config.with_overrides({"data.path": str(tmp_path / "missing.csv")}))
    with pytest.raises(InputError, match=r"arxiv\.query or arxiv\.ids"):
        load_source(config.with_overrides({"arxiv.query": ""}))
    assert not arxiv.requests
