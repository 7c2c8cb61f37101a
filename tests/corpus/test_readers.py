"""Conversion of tabular files and in-memory objects to the corpus table."""

import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from synthetic_data import make_corpus

from taxograph.corpus import limits
from taxograph.corpus.readers import as_corpus, read_corpus, read_corpus_chunks, write_corpus
from taxograph.corpus.table_io import TABLE_WRITERS
from taxograph.utils.exceptions import InputError

CANONICAL_CSV = 'id,text,label\n2307.10700,"one, two",None\n007,three,NA\nx,,1\n'
EXPECTED_ROWS = [["2307.10700", "", "one, two", "None"], ["007", "", "three", "NA"], ["x", "", "", "1"]]
RECORDS = [{"id": document_id, "text": text, "label": label} for document_id, _, text, label in EXPECTED_ROWS]

EDGE_CASE_CELLS = ["None", "King, Ada", "cs.AI cs.CL", "a and b"]
TEXT_STRATEGY = st.text("ab ,;|\"'=[]\n.é&", max_size=12) | st.sampled_from(EDGE_CASE_CELLS)
LIST_STRATEGY = TEXT_STRATEGY | st.lists(TEXT_STRATEGY, max_size=3) | st.none()
OPTIONAL_FIELD_STRATEGIES = {
    **dict.fromkeys(["title", "abstract", "text", "label"], TEXT_STRATEGY),
    **dict.fromkeys(["authors", "categories"], LIST_STRATEGY),
}
RECORDS_STRATEGY = st.lists(
    st.fixed_dictionaries({"body": TEXT_STRATEGY}, optional=OPTIONAL_FIELD_STRATEGIES), min_size=1, max_size=5
)


def write_file(path, content):
    """Write `content` (str or bytes) without newline translation, and return `path`."""
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_csv_content(directory, content):
    return read_corpus(write_file(directory / "a.csv", content))


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("a.csv", CANONICAL_CSV),
        ("a.csv", f"```csv\n{CANONICAL_CSV}```\n"),
        ("a.CSV", "\ufeff" + CANONICAL_CSV.replace("\n", "\r\n")),
        ("a.csv", CANONICAL_CSV.replace("\n", "\r")),
        ("a.csv", "My library, 2024\nTitle,Export\n\n" + CANONICAL_CSV.replace("\n007", "\n,,\n  \n007") + "\n\n"),
        ("a.csv", CANONICAL_CSV.replace("\n007", "\nid,text,label\n007")),
        ("a.csv", "sep=;\n Paper_ID ;ABSTRACT;Class\n2307.10700;one, two;None\n007;three; NA \nx;;1"),
        ("a.csv", 'id, text, label\n2307.10700, "one, two", None\n007, three, NA\nx, , 1\n'),
        ("a.csv", ',label,id,text,notes\n0,None,2307.10700,"one, two",\n1,NA,007,three,hm\n2,1,x\n'),
        ("a.txt", "id|text|label\n2307.10700|one, two|None\n007|three|NA\nx||1\n"),
        ("a.tsv", "id\ttext\tlabel\n2307.10700\tone, two\tNone\t\n007\tthree\tNA\t\nx\t\t1\t\n"),
        ("a.json", json.dumps(RECORDS).replace('"2307.10700"', "2307.10700").replace('"1"', "1.0")),
        ("a.json", json.dumps({"title": "Mine", "documents": RECORDS})),
        ("a.json", pd.DataFrame(RECORDS).to_json()),
        ("a.json", "\n".join(map(json.dumps, RECORDS))),
        ("a.jsonl", "\n\n".join(map(json.dumps, RECORDS)).replace('"label"', '"Label"', 1)),
    ],
)
def test_format_variants_parse_to_identical_rows(tmp_path, file_name, content):
    path = write_file(tmp_path / file_name, content)
    assert read_corpus(path).to_numpy().tolist() == EXPECTED_ROWS


def test_quotes_in_unquoted_tsv_are_literal(tmp_path):
    path = write_file(tmp_path / "a.tsv", 'text\tlabel\n"Hi" she said\ta\n"open\tb\n')
    assert read_corpus(path)["text"].tolist() == ['"Hi" she said', '"open']


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "text\nСтрижи спят в полёте\n".encode("cp1251"), "not UTF-8"),
        ("a.csv", "text\nVögel über Köln\n".encode() + b"caf\x81\n", "not utf-8 text, in .*caf"),
        ("a.csv", "text,label\na,b\nc, d,e\n", "row 3 has 3 cells"),
        ("a.csv", 'text,label\na,b\n"c,d\ne,f\n', "row 3: a double quote"),
        ("a.csv", "id,title,text,label\n1,A,first\nsecond,x\n", "row 3 appears to continue"),
        ("a.csv", "id,title,text,label\n1,A,first\nsecond\nthird,x\n", "row 4 appears to continue"),
        ("a.csv", "label,text\nx,first\nsecond\n", "row 3 appears to continue"),
        ("a.csv", "words,kind\na,b\n", "no text column among 'words', 'kind'"),
        ("a.csv", "text,label,Label\na,b,c\n", "row 2: two columns"),
        ("a.csv", "text,split\na,train\nb,tset\n", "row 3: the split 'tset'"),
        ("a.csv", "title,Blurb\nOwls,Owls hunt at night with silent wings\n", "'Blurb' appears to hold texts"),
        ("a.xml", "<feed><entry/></feed>", "not EndNote XML"),
        ("a.xml", "<xml><records>", "not valid XML"),
        ("a.nbib", CANONICAL_CSV, "no tagged record"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2 is not valid JSON"),
        ("a.jsonl", '{"text": "\\ud83d"}', "not valid Unicode"),
        ("a.json", "[1]", "record 1 is not a document"),
        ("a.xlsx", CANONICAL_CSV, "as a workbook"),
        ("a.parquet", CANONICAL_CSV, "as Parquet"),
        ("a.pdf", CANONICAL_CSV, "not in a readable format"),
    ],
)
def test_invalid_file_raises_single_line_error_with_location(tmp_path, file_name, content, message):
    path = write_file(tmp_path / file_name, content)
    with pytest.raises(InputError, match=message) as error:
        read_corpus(path)
    assert file_name in str(error.value)
    assert "\n" not in str(error.value)


def test_overrides_map_or_ignore_columns(tmp_path):
    path = write_file(tmp_path / "a.csv", "Words,Tags,label,date\na,b,c,01/02/2024\n")
    columns = {"text": "words", "label": "Tags", "date": ""}
    corpus = read_corpus(path, columns)
    assert corpus.drop(columns="id").to_dict("records") == [{"title": "", "text": "a", "label": "b;"}]
    assert_frame_equal(as_corpus(corpus, columns, optional=True), corpus)
    with pytest.raises(InputError, match="Did you mean 'Words'"):
        read_corpus(path, {"text": "Wrods"})
    with pytest.raises(InputError, match="'Words' is not a column of the corpus"):
        read_corpus(path, {"Words": "text"})


def test_missing_source_column_raises_unless_optional(tmp_path):
    path = write_file(tmp_path / "a.csv", "id,title,text,label\n1,A,a,x\n")
    with pytest.raises(InputError, match="no column 'Missing'"):
        read_corpus(path, {"label": "Missing"})
    corpus = read_corpus(path, {"label": "Missing", "text": "title"}, optional=True)
    assert corpus[["text", "label"]].to_numpy().tolist() == [["A", "x"]]


def test_short_rows_log_warning_with_row_number(tmp_path, caplog):
    read_csv_content(tmp_path, "id,title,text,label\n1,A,first\nsecond, third,x\n")
    assert "2 rows have fewer cells than the header, such as row 2" in caplog.text


def test_list_columns_affect_id_only_if_title_and_text_are_equal(tmp_path):
    template = "title,author\nA,{author}\nEditorial,Al\nEditorial,Bo\n"
    original_ids = read_csv_content(tmp_path, template.format(author="Cy"))["id"]
    modified_ids = read_csv_content(tmp_path, template.format(author="Di"))["id"]
    assert original_ids.tolist() == modified_ids.tolist()
    assert not original_ids.str.contains("~").any()


def test_empty_label_is_not_filled_from_alias_column(tmp_path):
    assert read_csv_content(tmp_path, "text,label,category\na,,news\n")["label"].tolist() == [""]


def test_generated_ids_are_independent_of_row_order_and_label(tmp_path):
    header = "text,label,split"
    rows = ["a,x,train", "b,y,DEV", "a,y,Test", "a,x,train"]
    corpus = read_csv_content(tmp_path, "\n".join([header, *rows]))
    reversed_corpus = read_csv_content(tmp_path, "\n".join([header, *reversed(rows)]))
    relabeled_corpus = read_csv_content(tmp_path, "id,text,label\nNone,b,z\n")
    assert corpus["id"].is_unique
    assert corpus["split"].tolist() == ["train", "val", "test", "train"]
    assert sorted(corpus.to_numpy().tolist()) == sorted(reversed_corpus.to_numpy().tolist())
    assert relabeled_corpus["id"][0] == corpus["id"][1]


def test_duplicate_suffix_skips_explicit_ids(tmp_path):
    assert read_csv_content(tmp_path, "id,text\n1,a\n1,a\n1~2,b\n")["id"].tolist() == ["1", "1~3", "1~2"]


@pytest.mark.parametrize(
    ("expected", "cells"),
    [
        ("2024-03-07", ["07 Mar 2024", "March 7, 2024", "2024/3/7", "2024-03-07T23:00:00-05:00", "20240307"]),
        ("2024-03-07", [45358, 1709769600, 1709769600000, pd.Timestamp(2024, 3, 7), "2024/03/07/", "07-Mar-24"]),
        ("2024-03-17", ["17/03/2024", "3/17/24", "17.03.2024 10:00"]),
        ("2024-03", ["2024-03", "Mar 2024", "03/2024", "2024-03-00", "MAR-APR 2024", {"date-parts": [[2024, 3]]}]),
        ("2024", [2024, 2024.0, "2024///", "Spring 2024", "2024-2025"]),
        ("2024", ["2024-02-30", "01/02/2024", "2024-21", {"date-parts": [[2024, 22]]}, {"literal": "ca. 2024"}]),
        ("", ["99999999999999", None, pd.NaT, "n.d.", "in press", "SEP 22"]),
    ],
)
def test_dates_are_converted_to_iso_format(expected, cells):
    corpus = as_corpus([{"text": "a", "date": cell} for cell in cells])
    assert corpus["date"].tolist() == [expected] * len(cells)


@pytest.mark.parametrize(("unambiguous_date", "expected"), [("13/01/2024", "2024-02-01"), ("01/13/2024", "2024-01-02")])
def test_day_month_order_is_inferred_across_chunks(tmp_path, unambiguous_date, expected):
    path = write_file(tmp_path / "a.csv", f"text,date\na,01/02/2024\nb,{unambiguous_date}\n")
    assert read_corpus(path)["date"].tolist() == [expected, "2024-01-13"]
    assert next(read_corpus_chunks(path, rows=1))["date"].tolist() == [expected]


@pytest.mark.parametrize(
    ("expected", "cells"),
    [
        (["Ada King"], ["Ada King", "King, Ada", "King, Ada;", ["King,  Ada"], "King, Ada (57190394669)"]),
        (["Ada King"], ["Ada King and others", "Ada King, et al.", [{"family": "King", "given": "Ada"}]]),
        (["Ada King", "Ting liu"], ["Ada King, Ting liu", "King, Ada; liu, Ting", "King, Ada and liu, Ting"]),
        (["Ada King", "Al Roe"], ["['Ada King', 'Roe, Al']", "['Ada King' 'Al Roe']", "Ada King & Al Roe"]),
        (["Al Roe", "Supryadi", "Cy Do"], ["Al Roe, Supryadi, Cy Do", "Al Roe, Supryadi, and Cy Do"]),
        (["H. B. Dos Santos", "A. King"], ["Dos Santos, H. B., King, A.", "Dos Santos, H. B., & King, A."]),
        (["Jan Willem van Berg"], ["van Berg, Jan Willem"]),
        (["Al Roe Jr."], ["Al Roe, Jr.", "Roe, Jr., Al", "Roe, Al, Jr."]),
        (["King A.", "Roe B."], ["King A., Roe B."]),
        (["King AB", "Roe A"], ["King AB, Roe A.", "King AB, Roe A, et al."]),
        (["King AB", "Roe A", "Swift Study Group"], ["King AB, Roe A; Swift Study Group."]),
        (["A King", "A Roe"], ["A King, A Roe…", "A King, A Roe, ...", "A King; A Roe; null null"]),
        (["Jan van Berg"], [[{"given": "Jan", "non-dropping-particle": "van", "family": "Berg"}]]),
        (["Food and Drug Administration"], ["Food and Drug Administration", ["Food and Drug Administration,"]]),
        (["National Heart, Lung, and Blood Institute"], ["National Heart, Lung, and Blood Institute"]),
        (["Department of Health and Human Services"], ["Department of Health and Human Services"]),
        (
            ["Ada King", "Centers for Disease Control and Prevention"],
            ["Ada King and Centers for Disease Control and Prevention"],
        ),
        (["Ada King", "Health Research Council"], ["King, Ada and Health Research Council"]),
        (["Ada Council"], ["Council, Ada"]),
        ([], ["None", "", None, np.nan, "NA", ["null"], "[No author name available]", "[Anonymous]"]),
    ],
)
def test_author_lists_are_split_and_normalized(expected, cells):
    corpus = as_corpus([{"text": "a", "authors": cell} for cell in cells])
    assert corpus["authors"].tolist() == [expected] * len(cells)


def test_as_corpus_preserves_row_count_and_order():
    texts = ["b", " a\n\nc ", "b", None]
    table = pd.DataFrame({"Text": texts, 0: 1}, index=[3, 3, 1, 0])
    records = [{"text": text} for text in texts]
    for documents in (texts, np.array(texts), table, table["Text"], records, {"text": texts}):
        assert as_corpus(documents)["text"].to_dict() == {0: "b", 1: "a\n\nc", 2: "b", 3: ""}


def test_as_corpus_converts_numbers_to_strings():
    corpus = as_corpus(pd.DataFrame({"id": [1, 1], "text": ["a", "b"], "label": [2, None]}))
    assert corpus[["id", "label"]].to_numpy().tolist() == [["1", "2"], ["1", ""]]


def test_empty_corpus_has_required_columns():
    assert list(as_corpus([]).columns) == ["id", "title", "text", "label"]


def test_as_corpus_rejects_single_string():
    with pytest.raises(InputError, match="in a list"):
        as_corpus("one text")


@given(RECORDS_STRATEGY)
def test_normalization_is_idempotent_and_independent_per_row(records):
    corpus = as_corpus(records)
    assert_frame_equal(as_corpus(corpus), corpus)
    defaults = {"authors": [], "categories": []}
    for record, batch_row in zip(records, corpus.to_dict("records"), strict=True):
        [single_row] = as_corpus([record]).assign(id=batch_row["id"]).to_dict("records")
        assert defaults | single_row == defaults | batch_row


@pytest.mark.parametrize("suffix", TABLE_WRITERS)
@given(records=RECORDS_STRATEGY)
def test_corpus_round_trips(tmp_path_factory, suffix, records):
    corpus = as_corpus([record | {"id": f"0{index}"} for index, record in enumerate(records)])
    path = tmp_path_factory.getbasetemp() / f"corpus{suffix}"
    write_corpus(corpus, path)
    assert_frame_equal(read_corpus(path), corpus)


@pytest.mark.parametrize("suffix", TABLE_WRITERS)
def test_concatenated_chunks_equal_corpus(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_corpus(pd.concat([make_corpus(8), make_corpus(2)]).drop(columns="id"), path)
    chunks = list(read_corpus_chunks(path, rows=4))
    expected_sizes = [10] if suffix == ".xlsx" else [4, 4, 2]
    assert [len(chunk) for chunk in chunks] == expected_sizes
    assert_frame_equal(pd.concat(chunks, ignore_index=True), read_corpus(path))


@pytest.mark.parametrize("suffix", TABLE_WRITERS)
def test_empty_corpus_yields_one_empty_chunk(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_corpus(as_corpus([]), path)
    assert [chunk.shape for chunk in read_corpus_chunks(path)] == [(0, 4)]


def test_json_lines_chunk_can_omit_mapped_key(tmp_path):
    path = write_file(tmp_path / "a.jsonl", '{"text": "a"}\n{"text": "b", "kind": 1}\n')
    chunks = read_corpus_chunks(path, {"label": "kind"}, rows=1)
    assert [chunk["label"][0] for chunk in chunks] == ["", "1"]


@pytest.mark.parametrize("suffix", TABLE_WRITERS)
@pytest.mark.parametrize(
    ("limit_name", "message"),
    [
        ("MAX_BYTES", "Split it"),
        ("MAX_DOCUMENTS", "more than 5 documents"),
        ("MAX_CHARACTERS", r"\d: a document exceeds"),
    ],
)
def test_limits_are_enforced_unless_streaming(tmp_path, monkeypatch, suffix, limit_name, message):
    path = tmp_path / f"a{suffix}"
    write_corpus(make_corpus(6), path)
    monkeypatch.setattr(limits, limit_name, 5)
    with pytest.raises(InputError, match=message):
        read_corpus(path)
    if limit_name != "MAX_CHARACTERS" and suffix != ".xlsx":
        assert sum(map(len, read_corpus_chunks(path, rows=4))) == 6


def test_byte_limit_applies_to_uncompressed_workbook(tmp_path, monkeypatch):
    path = tmp_path / "a.xlsx"
    write_corpus(as_corpus(["a" * 30_000]), path)
    monkeypatch.setattr(limits, "MAX_BYTES", 2 * path.stat().st_size)
    with pytest.raises(InputError, match="Split it"):
        read_corpus(path)


def test_survey_file_reproduces_published_edge_counts(real_data):
    corpus = read_corpus(real_data / "mirror/dcgsl/survey_data1.csv")
    for column, expected_edge_count in {"authors": 96, "categories": 8018}.items():
        value_sets = map(set, corpus[column])
        edge_count = sum(not first.isdisjoint(second) for first, second in permutations(value_sets, 2))
        assert edge_count == expected_edge_count
    assert corpus["id"].nunique() == 112
    assert corpus["date"].str.len().eq(len("YYYY-MM-DD")).all()


@pytest.mark.parametrize("file_name", ["arxiv_cs_2025_2026.parquet", "llm_surveys_2025_2026_unlabelled.csv"])
def test_arxiv_tables_require_no_column_overrides(real_data, file_name):
    chunk = next(read_corpus_chunks(real_data / file_name, rows=200))
    assert list(chunk.columns) == ["id", "title", "text", "label", "date", "authors", "categories"]
    assert chunk["id"].str.fullmatch(r"\d{4}\.\d{5}").all()
    assert chunk["text"].str.len().min() > 100
