"""Label resolution from the corpus table, the labels sheet, tags and the taxonomy."""

import pandas as pd
import pytest
from synthetic_data import ROOT

from taxograph import InputError, Taxonomy
from taxograph.config.schema import parse_config
from taxograph.corpus.label_matrix import LabelSource
from taxograph.corpus.labels import apply_labels
from taxograph.corpus.readers import as_corpus
from taxograph.corpus.sources import load_collection, load_corpus
from taxograph.corpus.taxonomy import SURVEY_TAXONOMY_PATH

DOCUMENTS = pd.DataFrame({"id": ["1", "2", "2307.10700"], "text": ["a", "b", "c"], "label": ["Law", "law ", ""]})
TAGS_BY_ID = {"a": ["read", "law"], "b": ["read"], "c": ["Art"], "d": []}


def load_labeled_table(directory, *, sheet=None, taxonomy=None, documents=DOCUMENTS, columns=None, task="auto"):
    """Write `sheet` and `taxonomy` to `directory`, apply them, and return the corpus by id with a `source` column."""
    params = {"data.columns": columns or {}, "data.task": task}
    if sheet is not None:
        params["data.labels"] = str(directory / "labels.csv")
        (directory / "labels.csv").write_text(sheet)
    if taxonomy is not None:
        params["data.taxonomy"] = str(directory / "taxonomy.yaml")
        (directory / "taxonomy.yaml").write_text(taxonomy)
    labeled_corpus = load_collection(documents, params)
    assert labeled_corpus.labels.to_strings().tolist() == labeled_corpus.corpus["label"].tolist()
    return labeled_corpus.corpus.assign(source=labeled_corpus.labels.sources).set_index("id").sort_index()


def format_zotero_csv(tags_by_id):
    rows = [f"{key},{key},{'; '.join(tags)}\n" for key, tags in tags_by_id.items()]
    return "Key,Title,Manual Tags\n" + "".join(rows)


def format_ris(tags_by_id):
    lines = []
    for key, tags in tags_by_id.items():
        lines += ["TY  - JOUR", f"ID  - {key}", f"TI  - {key}", *(f"KW  - {tag}" for tag in tags), "ER  - "]
    return "\n".join(lines) + "\n"


def format_bibtex(tags_by_id):
    entries = [f"@misc{{{key}, title={{{key}}}, keywords={{{', '.join(tags)}}}}}\n" for key, tags in tags_by_id.items()]
    return "".join(entries)


@pytest.mark.parametrize("load_documents", [load_corpus, load_collection])
@pytest.mark.parametrize(("key", "suggestion"), [("data.colums", "data.columns"), ("gnn.epoch", "gnn.epochs")])
def test_misspelled_setting_raises(load_documents, key, suggestion):
    with pytest.raises(InputError, match=f"'{key}'.*'{suggestion}'"):
        load_documents(DOCUMENTS, {key: 1})


def test_labels_that_differ_in_case_or_whitespace_are_merged(tmp_path):
    assert load_labeled_table(tmp_path)["label"].tolist() == ["Law", "Law", ""]
    assert load_labeled_table(tmp_path, taxonomy="classes: [LAW]")["label"].tolist() == ["LAW", "LAW", ""]


def test_nonempty_sheet_labels_override_corpus_labels(tmp_path, caplog):
    table = load_labeled_table(tmp_path, sheet="ID;Label\n1;None\n2;\n2307.10700v2;1\n2401.00001;Law\n")
    assert table["label"].tolist() == ["None", "law", "1"]
    assert table["source"].tolist() == [LabelSource.SHEET, LabelSource.CORPUS, LabelSource.SHEET]
    assert "1 ids are not among the documents" in caplog.text


def test_check_label_row_overrides_other_rows_of_the_document(tmp_path):
    table = load_labeled_table(tmp_path, sheet="id,label,reason\n1,Art,check label\n1,Law,\n2,Law,\n")
    assert table["label"].tolist() == ["Art", "Law", ""]
    assert table["source"].tolist() == [LabelSource.CORRECTION, LabelSource.SHEET, LabelSource.NONE]


def test_only_reasons_written_by_review_set_the_review_source(tmp_path):
    sheet = "id,label,reason\n1,Art,I read it\n2,Art,\n2,Art,label next\n2307.10700,Art\n"
    table = load_labeled_table(tmp_path, sheet=sheet)
    assert table["source"].tolist() == [LabelSource.SHEET, LabelSource.REVIEW, LabelSource.SHEET]


@pytest.mark.parametrize(
    ("sheet", "taxonomy", "message"),
    [
        ("id,label\n1,Finanse\n", "classes: [Law, Finance]", r"'Finanse' \(.*row 2\).*Did you mean 'Finance'"),
        (None, "classes: [Finance]", r"'Law' \(the label of document 1\)"),
        ("id,label\n1,Law\n1,Art\n", None, "rows 2 and 3"),
        ("id,label,reason\n1,Law,label next\n1,Art,\n", None, "rows 2 and 3"),
        ("id,label\n2307.10700,Law\n2307.107,Art\n", None, "rows 2 and 3"),
        ("id,label\n1,Law\nunknown,Law\n", None, "row 3: no document has the id 'unknown'.*remove the row"),
        ("id,label\n1,Law\n,Art\n", None, "row 3: a label has no id"),
        ("id,topic\n1,Law\n", None, "needs the columns id and label"),
    ],
)
def test_invalid_label_or_sheet_raises_with_its_location(tmp_path, sheet, taxonomy, message):
    with pytest.raises(InputError, match=message):
        load_labeled_table(tmp_path, sheet=sheet, taxonomy=taxonomy)


def test_default_taxonomy_is_ignored_if_most_labels_are_unknown():
    assert Taxonomy.read(ROOT / "taxonomy.yaml") == Taxonomy.read(SURVEY_TAXONOMY_PATH)
    params = {"data.taxonomy": str(ROOT / "taxonomy.yaml")}
    assert len(load_collection(ROOT / "data/sample.csv", params).taxonomy.names) == 15
    assert load_collection(DOCUMENTS.assign(label=["x", "y", "Law"]), params).taxonomy.is_empty


def test_default_taxonomy_is_ignored_if_unknown_labels_come_from_the_sheet(tmp_path):
    table = load_labeled_table(
        tmp_path,
        sheet="id,label\n1,Art\n2,Sport\n",
        taxonomy=SURVEY_TAXONOMY_PATH.read_text(),
        documents=DOCUMENTS.assign(label=""),
    )
    assert table["label"].tolist() == ["Art", "Sport", ""]


def test_id_converted_to_a_number_by_a_spreadsheet_is_matched(tmp_path):
    documents = pd.DataFrame({"id": ["007", "0704.0001", "2307.10460", "2307.10700v2"], "text": list("abcd")})
    sheet = "id;label\n7;a\n704.0001;b\n2307,1046;c\n2307.107;d\n2401,1;skipped\n"
    assert load_labeled_table(tmp_path, sheet=sheet, documents=documents)["label"].tolist() == list("abcd")
    with pytest.raises(InputError, match="row 2: '7' could be '007' or '07'"):
        load_labeled_table(tmp_path, sheet=sheet, documents=documents.assign(id=["007", "07", "x", "y"]))


def test_row_with_a_content_id_matches_the_edited_document(tmp_path):
    original = pd.DataFrame({"title": ["A", "B"], "text": ["a", "b"], "tags": "new"})
    first_id, second_id = as_corpus(original)["id"]
    edited = original.assign(text=["a", "c"], tags="read")
    table = load_labeled_table(tmp_path, sheet=f"id,label,title\n{first_id},x,\n{second_id},y,B\n", documents=edited)
    assert table.set_index("title")["label"].to_dict() == {"A": "x", "B": "y"}


def test_unknown_ids_are_skipped_for_a_built_in_dataset(tmp_path, caplog):
    sheet_path = tmp_path / "labels.csv"
    sheet_path.write_text("id,label\nunknown,Art\n")
    config = parse_config({"data.labels": str(sheet_path)})
    assert apply_labels(as_corpus(DOCUMENTS), config, dataset="mr").labels.class_names == ("Law",)
    assert "'unknown'" in caplog.text


@pytest.mark.parametrize(
    ("suffix", "format_records", "column"),
    [(".csv", format_zotero_csv, "Manual Tags"), (".ris", format_ris, "KW"), (".bib", format_bibtex, "keywords")],
)
def test_labels_are_the_tags_in_the_taxonomy(tmp_path, suffix, format_records, column):
    path = tmp_path / f"references{suffix}"
    path.write_text(format_records(TAGS_BY_ID))
    options = {"documents": path, "columns": {"label": column}}

    table = load_labeled_table(tmp_path, taxonomy="classes: [Law, Art]", **options)
    assert table["label"].tolist() == ["Law", "", "Art", ""]
    assert "keywords" not in table

    table = load_labeled_table(tmp_path, sheet="id,label\na,Art\n", **options)
    assert table["label"].tolist() == ["Art", "read", "Art", ""]

    for taxonomy in [None, "classes: [law, read]"]:
        assert load_labeled_table(tmp_path, taxonomy=taxonomy, **options)["label"]["a"] == "law; read"
        with pytest.raises(InputError, match=r"'read; law' .*document a.* is several classes"):
            load_labeled_table(tmp_path, taxonomy=taxonomy, task="single_label", **options)
