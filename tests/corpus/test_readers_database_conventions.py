"""Conventions and defects of the files that literature databases export."""

import json

import pytest

from taxograph.corpus.readers import as_corpus, read_corpus, read_corpus_with_report
from taxograph.utils.exceptions import InputError

OPENALEX_WORK = {
    "title": "Swifts",
    "ids": {"pmid": "https://pubmed.ncbi.nlm.nih.gov/33"},
    "primary_location": {"source": {"display_name": "Sky"}},
}


def read_content(directory, file_name, content):
    (directory / file_name).write_text(content, encoding="utf-8")
    return read_corpus(directory / file_name)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("DB  - Embase\nDB  - Medline\nC5  - 33\nL2  - http://dx.doi.org/10.5555/A1", ["pmid:33", "doi:10.5555/a1"]),
        ("DP  - EBSCOhost\nL3  - 10.5555/A1", ["doi:10.5555/a1"]),
        ("C3  - PUBMED 33,EMBASE 44", ["pmid:33"]),
        ("DB  - Ovid MEDLINE(R)\nID  - 33\nL2  - http://example.org/?T=JS&AN=33", ["pmid:33"]),
        ("DB  - Ovid MEDLINE(R)\nID  - 3\nL2  - http://example.org/?T=JS&AN=33", []),
    ],
)
def test_ris_identifiers_are_read_from_database_specific_tags(tmp_path, fields, expected):
    assert (
        read_content(tmp_path, "a.ris", f"TY  - JOUR\nTI  - Swifts\n{fields}\nER  - \n")["identifiers"][0] == expected
    )


@pytest.mark.parametrize(
    ("file_name", "content", "expected"),
    [
        (
            "a.txt",
            "Record #1 of 2\nID: CN-01\nTI: Swifts\nPM: PUBMED 33\nAB: Aloft.\n\nRecord #2 of 2\nID: CN-02\nTI: B\n",
            {"id": "CN-01", "title": "Swifts", "text": "Aloft.", "identifiers": ["pmid:33"]},
        ),
        ("a.ris", "TY  - JOUR\nTI  - Vo\u0308gel\u00a0aloft\nER  - \n", {"title": "Vögel aloft"}),
        ("a.txt", "RT Journal Article\nT1 Swifts\nAB Birds.\nUS troops too.\n", {"text": "Birds. US troops too."}),
        ("a.csv", 'title,authors\nSwifts,"King, A. and Roe, B. and "\n', {"authors": ["A. King", "B. Roe"]}),
        ("a.csv", 'title,keywords\nSwifts,"bird (diet, age), sleep"\n', {"keywords": ["bird (diet, age)", "sleep"]}),
        ("a.bib", "@misc{a,\n title = {At ~5 km}\n year = {2020},\n}", {"title": "At ~5 km", "date": "2020"}),
        (
            "a.bib",
            r"@misc{a, title = {Swifts}, url = {https://example.org/a{\_}b}}",
            {"url": "https://example.org/a_b"},
        ),
        ("a.json", json.dumps({"results": [OPENALEX_WORK, None]}), {"identifiers": ["pmid:33"], "venue": "Sky"}),
        ("a.json", json.dumps({"message": {"items": [{"title": ["Swifts"]}]}}), {"title": "Swifts"}),
        (
            "a.xml",
            "<xml><records><record><titles><title>A\x0bB&#x2;C&#38;D</title></titles></record></records></xml>",
            {"title": "A B C&D"},
        ),
    ],
)
def test_first_record_has_expected_fields(tmp_path, file_name, content, expected):
    assert read_content(tmp_path, file_name, content).iloc[0][list(expected)].to_dict() == expected


@pytest.mark.parametrize(
    ("abstract", "expected"),
    [
        ("They sleep.<<ETX>>", "They sleep."),
        ("They sl\0eep. [ABSTRACT FROM AUTHOR]", "They sleep."),
        ("AbstractWe slept.", "We slept."),
        ("AbstractFactory is a pattern.", "AbstractFactory is a pattern."),
        ("None available.", ""),
    ],
)
def test_database_marks_are_removed_from_abstracts(abstract, expected):
    assert as_corpus([{"title": "Swifts", "abstract": abstract}])["text"][0] == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('"Swifts "aloft"","A 5" wing, said "he", is long."', ['Swifts "aloft"', 'A 5" wing, said "he", is long.']),
        ('"Aloft" swifts,"They sleep, too."', ['"Aloft" swifts', "They sleep, too."]),
        (r'"Swifts \"aloft\" now",Text', ['Swifts "aloft" now', "Text"]),
    ],
)
def test_stray_quotes_are_text(tmp_path, caplog, line, expected):
    corpus = read_content(tmp_path, "a.csv", f'title,abstract\n{line}\nKeels,"Two\nlines"\n')
    assert corpus[["title", "text"]].to_numpy().tolist() == [expected, ["Keels", "Two\nlines"]]
    assert "unescaped double quotes" in caplog.text


@pytest.mark.parametrize("rows", ['A,"unterminated\nB,"text"\n', 'A,"He said "no" and\nleft"\n', '"A "b","c",d\n'])
def test_quotes_without_a_consistent_interpretation_are_refused(tmp_path, rows):
    with pytest.raises(InputError, match="row 2: a double quote"):
        read_content(tmp_path, "a.csv", f"title,abstract\n{rows}")


def test_repeated_id_gets_suffixes_that_are_independent_of_row_order(tmp_path):
    reversed_ids = read_content(tmp_path, "a.csv", "id,text\n1,c\n2,b\n1,a\n")["id"].tolist()
    (tmp_path / "b.csv").write_text("id,text\n1,a\n2,b\n1,c\n")
    corpus, report = read_corpus_with_report(tmp_path / "b.csv")
    assert corpus["id"].tolist() == reversed_ids[::-1]
    assert corpus["id"].is_unique
    assert corpus["id"].str[:2].tolist() == ["1~", "2", "1~"]
    assert report.format_repairs() == "ids shared by different records replaced: 2"


@pytest.mark.parametrize(
    ("columns", "expected_label"),
    [(None, '["Birds", "Ships"]'), ({"label": ""}, ""), ({"label": "tags"}, "Birds; Ships;")],
)
def test_label_tags_are_never_keywords(columns, expected_label):
    document = {"title": "Swifts", "tags": "sleep; Birds; label: Birds; label: Ships; predicted: Stars"}
    corpus = as_corpus([document], columns)
    assert corpus["label"][0] == expected_label
    assert corpus.get("keywords", [["sleep"]])[0] == ["sleep"]
