"""Round trips through the RIS and BibTeX writers, and the reading list."""

import json

import bibtexparser
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from taxograph.corpus.label_cells import split_label_cell
from taxograph.corpus.merge import merge_corpora
from taxograph.corpus.readers import as_corpus, read_corpus, write_corpus
from taxograph.corpus.sources import load_collection
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.corpus.writers.bibtex import format_bibtex
from taxograph.corpus.writers.markdown import format_reading_list
from taxograph.corpus.writers.references import list_references
from taxograph.corpus.writers.ris import format_ris

FORMATTERS = {".ris": format_ris, ".bib": format_bibtex}
run_examples = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def make_phrases(*words):
    return st.lists(st.sampled_from(words), min_size=1, max_size=5).map(" ".join)


COMMON_WORDS = ("Swifts", "Vögel", "语言", "a,b", "c;d", "50%", "=1", '"quoted"', "x@y", "ER  - z")
RIS_VALUES = make_phrases(*COMMON_WORDS, "<i>in</i>", "{", "two\nlines")
RIS_FIELDS = st.tuples(st.sampled_from(["AU", "A2", "KW", "AB", "N1", "VL", "UR", "C7", "ZZ", "PY"]), RIS_VALUES)
BIBTEX_VALUES = make_phrases(*COMMON_WORDS, "{DNA}", r"M{\"u}ller", r"\&", "$x^2$", "1--2", "and", "two\nlines")
BIBTEX_NAMES = st.sampled_from(["author", "Editor", "keywords", "abstract", "note", "month", "url", "my-field"])
BIBTEX_FIELDS = st.tuples(BIBTEX_NAMES, BIBTEX_VALUES)
TAGS = st.lists(st.sampled_from(["Birds", "R&D", "predicted: Ships", "predicted: Stars, red; giant"]), unique=True)


def format_ris_record(number, fields):
    lines = [f"{tag}  - {value}" for tag, value in [("TY", "CHAP"), ("TI", f"Title {number}"), *fields]]
    return "\n".join([*lines, "ER  - \n"])


def format_bibtex_entry(number, fields):
    lines = [f"{name} = {{{value}}}" for name, value in [("title", f"Title {number}"), *fields]]
    return f"@incollection{{key:{number},\n" + ",\n".join(lines) + "\n}\n"


def export_and_read(corpus, tags, path):
    path.write_text(FORMATTERS[path.suffix](list_references(corpus), [tags] * len(corpus)), encoding="utf-8")
    return read_corpus(path)


def get_fields(corpus, excluded_name=""):
    records = [json.loads(cell) for cell in corpus["source_record"]]
    return [[tuple(field) for field in record["fields"] if field[0] != excluded_name] for record in records]


def check_round_trip(directory, suffix, text, expected_fields, tags):
    (directory / f"in{suffix}").write_text(text, encoding="utf-8")
    write_corpus(read_corpus(directory / f"in{suffix}"), directory / "corpus.csv")
    corpus = read_corpus(directory / "corpus.csv")
    output_path = directory / f"out{suffix}"
    untagged = export_and_read(corpus, [], output_path)
    assert get_fields(untagged) == expected_fields
    assert untagged["source_record"].tolist() == corpus["source_record"].tolist()

    tagged = export_and_read(corpus, tags, output_path)
    keyword_name = "KW" if suffix == ".ris" else "keywords"
    assert get_fields(tagged, keyword_name) == get_fields(corpus, keyword_name)
    given_tags = {tag for tag in tags if not tag.startswith("predicted: ")}
    for original, exported in zip(list_references(corpus), list_references(tagged), strict=True):
        assert set(exported["keywords"]) == set(original["keywords"])
        assert set(split_label_cell(exported["label"], Taxonomy())) == given_tags
    export_and_read(tagged, [], output_path)
    assert "predicted" not in output_path.read_text(encoding="utf-8")


@run_examples
@given(st.lists(st.lists(RIS_FIELDS, max_size=8), min_size=1, max_size=3), TAGS)
def test_ris_round_trip_loses_no_field(tmp_path_factory, records, tags):
    text = "".join(format_ris_record(*item) for item in enumerate(records))
    expected_fields = [[("TY", "CHAP"), ("TI", f"Title {number}"), *fields] for number, fields in enumerate(records)]
    check_round_trip(tmp_path_factory.mktemp("ris"), ".ris", text, expected_fields, tags)


@run_examples
@given(st.lists(st.lists(BIBTEX_FIELDS, max_size=8), min_size=1, max_size=3), TAGS)
def test_bibtex_round_trip_loses_no_field(tmp_path_factory, records, tags):
    text = "".join(format_bibtex_entry(*item) for item in enumerate(records))
    expected_fields = [[("title", f"Title {number}"), *fields] for number, fields in enumerate(records)]
    check_round_trip(tmp_path_factory.mktemp("bibtex"), ".bib", text, expected_fields, tags)


@pytest.mark.parametrize("suffix", FORMATTERS)
def test_table_rows_are_converted(tmp_path, suffix):
    document = {
        "id": "x1",
        "title": r"50% of {R&D -- costs $5 #1 a_b ~ ^ \input",
        "text": "First line. ER - @misc{x,",
        "authors": ["Ludwig van Beethoven", "Food and Drug Administration", "Martin Luther King Jr.", "Plato"],
        "keywords": ["sleep, deep"],
        "date": "2021-03-04",
        "doi": "10.5555/a_1",
        "venue": "Sky & Sea",
    }
    [exported] = export_and_read(as_corpus([document]), [], tmp_path / f"out{suffix}").to_dict("records")
    assert {name: exported[name] for name in document} == document
    assert "van Beethoven, Ludwig" in (tmp_path / f"out{suffix}").read_text()


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("a.nbib", "PMID- 1\nIS  - 0028-0836\nVI  - 7\nIP  - 2\nTI  - Swifts\nPG  - 10-19\n"),
        ("a.csv", "EID,Title,Volume,Issue,Page start,Page end\n2-s2.0-1,Swifts,7,2,10,19\n"),
        ("a.bib", "@article{a, title = {Swifts}, volume = {{7}}, number = 2, pages = {10--19}}"),
    ],
)
def test_pagination_is_converted_between_formats(tmp_path, file_name, content):
    (tmp_path / file_name).write_text(content)
    ris_corpus = export_and_read(read_corpus(tmp_path / file_name), [], tmp_path / "out.ris")
    assert {("VL", "7"), ("IS", "2"), ("SP", "10"), ("EP", "19")} <= set(get_fields(ris_corpus)[0])
    bibtex_corpus = export_and_read(ris_corpus, [], tmp_path / "out.bib")
    assert {("volume", "7"), ("number", "2"), ("pages", "10-19")} <= set(get_fields(bibtex_corpus)[0])


@pytest.mark.parametrize("suffix", FORMATTERS)
@pytest.mark.parametrize("document_id", ["first id", "10.1/a_b;c~2"])
def test_label_matches_a_merged_record_after_export_and_import(tmp_path, suffix, document_id):
    title = "Swifts sleep during their flight"
    retained, duplicate = (as_corpus([{"id": name, "title": title}]) for name in ("first id", "10.1/a_b;c~2"))
    corpus, _ = merge_corpora(retained, duplicate, "duplicate")
    path = tmp_path / f"out{suffix}"
    imported = export_and_read(corpus, [], path)
    export_and_read(imported, [], path)
    assert path.read_text().count("id:first id") == 1
    (tmp_path / "labels.csv").write_text(f"id,label\n{document_id},Birds\n")
    assert load_collection(path, {"data.labels": str(tmp_path / "labels.csv")}).labels.to_rows() == [["Birds"]]


def test_generated_citation_keys_are_valid_and_unique():
    references = list_references(as_corpus([{"id": "a b", "title": "A"}, {"id": "a,b", "title": "B"}]))
    library = bibtexparser.parse_string(format_bibtex(references, [[], []]))
    assert [entry.key for entry in library.entries] == ["a_b", "a_b_2"]


def test_reading_list_renders_user_text_literally():
    documents = [
        {"title": "<5 *A* [x](y)", "url": "https://example.org/a_(b)", "date": "2020", "authors": ["Al Roe"]},
        {"title": "1. B", "url": "javascript:alert(1)"},
        {"title": "C"},
    ]
    text = format_reading_list(
        list_references(as_corpus(documents)), [["Z"], ["predicted: Z", "predicted: A"], []], "Z"
    )
    assert MarkdownIt().render(text).replace("\n", "") == (
        '<h1>Reading list</h1><h2>Z (2)</h2><ul><li><a href="https://example.org/a_%28b%29">'
        "&lt;5 *A* [x](y)</a> · Al Roe · 2020</li><li>1. B <em>(predicted)</em></li></ul>"
        "<h2>A (1)</h2><ul><li>1. B <em>(predicted)</em></li></ul><h2>Unclassified (1)</h2><ul><li>C</li></ul>"
    )
