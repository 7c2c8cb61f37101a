"""Reading of the exports of literature databases: column names, identifiers, repairs and encodings."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from taxograph.corpus.readers import as_corpus, read_corpus, read_corpus_chunks, read_corpus_with_report, write_corpus
from taxograph.corpus.schema import compute_content_hashes, get_document_links, hash_strings
from taxograph.corpus.table_io import TABLE_WRITERS, read_sheet
from taxograph.utils.exceptions import InputError

CASES_DIRECTORY = Path(__file__).parent / "import_cases"
CASES = json.loads((CASES_DIRECTORY / "expected.json").read_text(encoding="utf-8"))
SYNTAX_TOKENS = [b"{", b"}", b'"', b"#", b"@", b"\\", b"\n", b",", b"&#xD800;", b"<p>", b"\0", b"\xff", b"ER  - \n"]


def write_file(path, content, encoding="utf-8"):
    path.write_bytes(content.encode(encoding))
    return path


def read_first_record(directory, file_name, content):
    return read_corpus(write_file(directory / file_name, content)).iloc[0].to_dict()


@pytest.mark.parametrize("file_name", [name for name, case in CASES.items() if "after" not in case])
def test_import_case_gives_expected_values(file_name):
    corpus = read_corpus(CASES_DIRECTORY / file_name)
    expected = dict(CASES[file_name]["first"])
    expected_start = expected.pop("text_starts")
    first = corpus.iloc[0]
    assert len(corpus) == CASES[file_name]["records"]
    assert corpus["id"].is_unique
    assert first[list(expected)].to_dict() == expected
    assert first["text"].startswith(expected_start)
    assert bool(first["text"]) == bool(expected_start)


@pytest.mark.parametrize(
    "header",
    [
        "Document Title,Abstract,Authors,Publication Year,DOI,Publication Title",
        "Title,Abstract,Authors,Published Year,DOI,Journal",
        "Title,Abstract,Author/s,Date Published,DOI,Source Title,Lens ID",
        "title,abstract,contributors,publicationDate,doi,source,plink",
        "primary_title,notes_abstract,first_authors,publication_year,doi,journal_name",
        "TI,AB,AU,YR,DO,JN,UI",
        "TI,AB,AF,PY,DI,SO,UT",
        "dc:title,Abstarct (EN),Author List,Online Year,prism:doi,venue",
        "Titel,Zusammenfassung,Autoren,Jahr,DOI,venue",
    ],
)
def test_database_columns_are_recognized(tmp_path, header):
    record = read_first_record(tmp_path, "a.csv", f'{header}\nSwifts,They sleep.,"King, Ada",2021,10.5555/A1,Sky\n')
    values = [record[name] for name in ("title", "text", "authors", "date", "doi", "venue")]
    assert values == ["Swifts", "They sleep.", ["Ada King"], "2021", "10.5555/a1", "Sky"]


def test_similar_names_of_other_columns_are_not_read(tmp_path):
    header = "text,Short Title,Author(s) ID,Date Added,data,Authority"
    assert list(read_first_record(tmp_path, "a.csv", f"{header}\na,b,c,2020,e,f\n").values())[1:] == ["", "a", ""]


def test_springer_authors_are_separated(tmp_path):
    content = "Item Title,Item DOI,Authors\nSwifts,,Ada McKingÉva RoéAl B. DeLuca\n"
    assert read_first_record(tmp_path, "a.csv", content)["authors"] == ["Ada McKing", "Éva Roé", "Al B. DeLuca"]


@pytest.mark.parametrize(
    ("other_columns", "expected"),
    [("Journal,Volume,Issue,DOI", ""), ("DOI", "Birds"), ("Journal,Volume,Issue,DOI,EID", "Birds")],
)
def test_category_is_label_unless_publisher_supplied_it(tmp_path, caplog, other_columns, expected):
    record = read_first_record(tmp_path, "a.csv", f"Title,Category,{other_columns}\nSwifts,Birds\n")
    assert record["label"] == expected
    assert ("publisher's classification" in caplog.text) == (not expected)


def test_unread_abstract_column_of_export_is_named(tmp_path, caplog):
    read_first_record(tmp_path, "a.csv", f"EID,Title,Affiliations,Synopsis\n1,Swifts,{'a ' * 90},{'b ' * 40}\n")
    assert "'Synopsis' appears to hold texts" in caplog.text


@pytest.mark.parametrize("column", ["label_included", "included", "final_included"])
def test_asreview_column_gives_screening_labels(tmp_path, column):
    path = write_file(tmp_path / "a.csv", f"title,{column}\na,1\nb,0\nc,-1\nd,\ne,1.0\n")
    assert read_corpus(path)["label"].tolist() == ["include", "exclude", "", "", "include"]


def test_asreview_notes_give_screening_labels(tmp_path):
    notes = ["ASReview_relevant", "ASReview_irrelevant", "ASReview_not_seen", "read later"]
    content = "".join(f"TY  - JOUR\nTI  - {note}\nN1  - first\nN1  - {note}\nER  - \n" for note in notes)
    assert read_corpus(write_file(tmp_path / "a.ris", content))["label"].tolist() == ["include", "exclude", "", ""]


def test_predicted_tags_are_neither_keywords_nor_labels():
    [record] = as_corpus([{"text": "a", "tags": "b; predicted: Ships", "label": "predicted: Ships"}]).to_dict("records")
    assert (record["keywords"], record["label"]) == (["b"], "")
    corpus = as_corpus([{"text": "a", "tags": ["Birds", "predicted: Ships"]}], {"label": "tags"})
    assert corpus["label"].tolist() == ["Birds;"]


@pytest.mark.parametrize(
    ("abstract", "expected"),
    [
        ("<jats:title>Abstract</jats:title><jats:p>CO<sub>2</sub> &amp;lt; 5</jats:p><p>Up</p>", "CO2 < 5 Up"),
        ('&lt;p class="x"&gt;Caf&#233;&lt;/p&gt;', "Café"),
        ("a<b and c>d,  vector<int>, R&D; x&parameter; y", "a<b and c>d,  vector<int>, R&D; x&parameter; y"),
        ("[No abstract available]", ""),
        ("null", ""),
    ],
)
def test_abstract_is_cleaned_without_changing_generated_id(abstract, expected):
    [record] = as_corpus([{"title": "Swifts", "abstract": abstract}]).to_dict("records")
    assert record["text"] == expected
    [raw_content_hash] = hash_strings(["\x1e".join(["Swifts", abstract, "", "", ""])])
    assert record["id"] == f"{raw_content_hash:016x}"


def test_text_column_keeps_markup():
    assert as_corpus(["Use <br> &amp; <p>"])["text"].tolist() == ["Use <br> &amp; <p>"]


@pytest.mark.parametrize(
    ("file_name", "content", "expected"),
    [
        (
            "a.nbib",
            "PMID- 12\nTI  - a\nLID - S1 [pii]\nLID - 10.5555/A1 [doi]\nPMC - PMC7\n",
            {"pmid:12", "doi:10.5555/a1", "pmcid:PMC7"},
        ),
        ("a.ris", "TY  - JOUR\nTI  - a\nAN  - 12\nDB  - PubMed\nER  -\n", {"pmid:12"}),
        ("a.ris", "TY  - JOUR\nTI  - a\nAN  - 12\nDB  - Embase\nSN  - 1932-6203\nER  -\n", set()),
        ("a.ris", "TY  - JOUR\nTI  - a\nUR  - https://doi.org/10.5555%2FA1\nER  -\n", {"doi:10.5555/a1"}),
        ("a.bib", "@misc{a, title={a}, journal={arXiv preprint arXiv:2306.06918v2}}", {"arxiv:2306.06918"}),
        (
            "a.ciw",
            "PT J\nTI a\nPM 12\nBN 978-0-306-40615-7\nUT WOS:01\nER\n",
            {"pmid:12", "isbn:9780306406157", "wos:01"},
        ),
        ("a.txt", "RT Journal Article\nT1 a\nDO doi:10.5555/a1\n", {"doi:10.5555/a1"}),
    ],
)
def test_identifiers_are_extracted(tmp_path, file_name, content, expected):
    assert set(read_first_record(tmp_path, file_name, content)["identifiers"]) == expected


def test_links_are_http_urls():
    records = [
        {"url": "https://example.org/a", "doi": "10.5555/a"},
        {"url": "javascript:alert(1)", "doi": "10.5555/a<b>#"},
        {"pubmed id": 12},
        {"id": "2306.06918"},
        {},
    ]
    assert get_document_links(as_corpus([{"text": "a"} | record for record in records])) == [
        "https://example.org/a",
        "https://doi.org/10.5555/a%3Cb%3E%23",
        "https://pubmed.ncbi.nlm.nih.gov/12/",
        "https://arxiv.org/abs/2306.06918",
        "",
    ]


def test_source_record_keeps_order_and_repeats(tmp_path):
    ris = read_first_record(tmp_path, "a.ris", "ZZ  - 1\nTY  - JOUR\nN1  - a\n b\nTI  - &amp;\nN1  - c\nER  -\n")
    expected_fields = [["ZZ", "1"], ["TY", "JOUR"], ["N1", "a\nb"], ["TI", "&amp;"], ["N1", "c"]]
    assert json.loads(ris["source_record"]) == {"format": "ris", "fields": expected_fields}
    bibtex = read_first_record(tmp_path, "a.bib", '@string{s="x"}\n@book{k, Title={{\\"o} #1}, n=s # "#", n=2}')
    expected_fields = [["Title", '{\\"o} #1'], ["n", "x#"], ["n", "2"]]
    expected = {"format": "bibtex", "type": "book", "key": "k", "fields": expected_fields}
    assert json.loads(bibtex["source_record"]) == expected


@pytest.mark.parametrize("suffix", TABLE_WRITERS)
def test_reference_columns_round_trip(tmp_path, suffix):
    content = (CASES_DIRECTORY / "merge_base.ris").read_text()
    extra_fields = f"N1  - {'=ö x ' * 9000}\nUR  - https://example.org/a;b\nT2  - Sky\nDO  - 10.5555/(a)1;2-x\nDO "
    corpus = read_corpus(write_file(tmp_path / "a.ris", content.replace("DO ", extra_fields, 1)))
    write_corpus(corpus, tmp_path / f"a{suffix}")
    assert_frame_equal(read_corpus(tmp_path / f"a{suffix}"), corpus)
    features = corpus[["title", "text", "authors"]]
    assert compute_content_hashes(corpus).tolist() == compute_content_hashes(features).tolist()


def test_report_states_mapping_and_repairs(tmp_path):
    content = "Item Title,Abstract,DOI,Year\na,NA,10.5555/book,2021-13-45\nb,<p>c</p>,10.5555/book,2020\n"
    corpus, report = read_corpus_with_report(write_file(tmp_path / "a.csv", content))
    assert report.format_columns() == "id <- DOI; title <- Item Title; text <- Abstract; date <- Year; doi <- DOI"
    assert report.format_repairs() == (
        "placeholders such as NA removed: 1; values cleaned of markup: 1; "
        "invalid dates reduced to their valid part: 1; ids shared by different records replaced: 2"
    )
    assert corpus["doi"].tolist() == ["10.5555/book"] * 2
    assert len({chunk["id"][0] for chunk in read_corpus_chunks(tmp_path / "a.csv", rows=1)}) == 2


def test_ris_records_without_end_tag_are_read_and_counted(tmp_path):
    corpus, report = read_corpus_with_report(write_file(tmp_path / "a.ris", "TY  - JOUR\nTI  - a\nTY  - JOUR\nTI  - b"))
    assert corpus["title"].tolist() == ["a", "b"]
    assert report.format_repairs().endswith("may be truncated): 2")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("filler_row_count", [0, 1100])
def test_encodings_give_equal_sheets(tmp_path, encoding, filler_row_count):
    content = "id,label\r\n" + f"x,{'y' * 1000}\r\n" * filler_row_count + "p4,Vögel – “é”\r\n"
    assert read_sheet(write_file(tmp_path / "a.csv", content, encoding))["label"].iloc[-1] == "Vögel – “é”"


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("a.ris", "TY  - JOUR\nTI\xa0\xa0-\xa0a } b\nAU  \u2013 King, Ada\nKW  - x; y\nER  -\n"),
        ("a.bib", "@misc{King,Jr2020,\n title={a } b},\n note={c { d},\n author={King, Ada},\n keywords={x, y},\n}"),
        ("a.csv", '"SEARCH QUERY","q"\n\n"TITLE","a } b"\n"AUTHOR NAMES","Ada King"\n"AUTHOR KEYWORDS","x","y"\n'),
        ("a.txt", "PT J\nAF King, Ada\nTI a }\n   b\nDE x;\n   y\nER\nEF"),
        (
            "a.xml",
            "<xml><record><titles><title><style>a }</style><style> b</style></title></titles><keywords>"
            "<keyword>x</keyword><keyword>y</keyword></keywords><contributors><authors><author><style>King, Ada</style>"
            "</author></authors></contributors></record></xml>",
        ),
    ],
)
def test_irregular_syntax_loses_no_field(tmp_path, file_name, content):
    record = read_first_record(tmp_path, file_name, content)
    assert (record["title"], record["authors"], record["keywords"]) == ("a } b", ["Ada King"], ["x", "y"])


@given(st.sampled_from(sorted(CASES)), st.integers(0, 600), st.integers(0, 25), st.sampled_from(SYNTAX_TOKENS))
def test_corrupted_export_is_read_or_refused_by_name(tmp_path_factory, file_name, offset, deleted_count, token):
    content = (CASES_DIRECTORY / file_name).read_bytes()
    offset %= len(content)
    path = tmp_path_factory.getbasetemp() / file_name
    path.write_bytes(content[:offset] + token + content[offset + deleted_count :])
    try:
        assert read_corpus(path)["id"].is_unique
    except InputError as error:
        assert file_name in str(error)
