"""Reading of BibTeX files, RIS files, reference manager exports and directories of text files."""

import pytest

from taxograph.corpus import limits
from taxograph.corpus.readers import read_corpus
from taxograph.utils.exceptions import InputError

BIBTEX = r"""% My library
@article{0123,
  Title = {The {B}ig \emph{Caf{\'e}}},
  author = {M{\"u}ller, Ada and Al Roe and {Salt and Pepper} and others},
  abstract = {Up 5% in R&D for $3,
     see \href{http://example.org}{here} and \texttt{code}.},
  year = 2024, month = mar, keywords = {a, b}, groups = {Food}
}
@misc{minimal, title = "Only $x^2$", year = {in press}}
@misc{invalid_latex, title = {Half \textcolor}}
"""
RIS = "TY  - JOUR\nTI  - One\nAU  - King, Ada\nAB  - First\n  second\nDA  - SEP 22\nPY  - 2010\nC1  - Food\nER  - \n\n"


def write_files(directory, contents_by_path):
    for relative_path, content in contents_by_path.items():
        path = directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())


def test_bibtex_fields_are_decoded_from_latex(tmp_path):
    write_files(tmp_path, {"a.bib": BIBTEX})
    complete, minimal, invalid_latex = read_corpus(tmp_path / "a.bib", {"label": "groups"}).to_dict("records")
    del complete["source_record"]
    assert complete == {
        "id": "0123",
        "title": "The Big Café",
        "text": "Up 5% in R&D for $3, see here and code.",
        "label": "Food",
        "date": "2024-03",
        "authors": ["Ada Müller", "Al Roe", "Salt and Pepper"],
        "keywords": ["a", "b"],
        "doi": "",
        "identifiers": [],
    }
    assert (minimal["title"], minimal["text"], minimal["date"], minimal["keywords"]) == ("Only $x^2$", "", "", [])
    assert invalid_latex["title"].startswith("Half")


def test_concatenated_ris_exports_are_parsed(tmp_path):
    second_export = RIS.replace("TI  - One", "T1  - Two")
    content = f"\ufeff{RIS}\ufeff{second_export}".replace("\n", "\r\n")
    write_files(tmp_path, {"a.ris": content})
    corpus = read_corpus(tmp_path / "a.ris", {"label": "C1"})[["title", "text", "label", "date", "authors", "keywords"]]
    common_values = ["First second", "Food", "2010-09-22", ["Ada King"], []]
    assert corpus.to_numpy().tolist() == [["One", *common_values], ["Two", *common_values]]


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("a.bib", "@misc{a, title={x}}\n@misc{b, title={open\n@misc{c, title={y}}", "line 2: the entry"),
        ("a.bib", "text,label", "no BibTeX entry"),
    ],
)
def test_malformed_reference_raises_input_error(tmp_path, file_name, content, message):
    write_files(tmp_path, {file_name: content})
    with pytest.raises(InputError, match=message):
        read_corpus(tmp_path / file_name)


@pytest.mark.parametrize(
    ("file_name", "document_count", "first_id", "first_author", "first_date"),
    [
        ("zotero.csv", 10, "YVC6GC78", "Z. Yang", "2024"),
        ("zotero.ris", 10, "10.1038/s41467-024-48400-3", "Z. Yang", "2024"),
        ("scopus.csv", 10, "2-s2.0-85189760133", "Lauren N. Wilson", "2024"),
        ("webofscience.ris", 10, "WOS:000282053100002", "SD Sampson", "2010-09-22"),
        ("zotero_arxiv.bib", 1, "hao_devil_2023", "Peng Hao", "2023-06"),
    ],
)
def test_reference_manager_exports_are_parsed(real_data, file_name, document_count, first_id, first_author, first_date):
    corpus = read_corpus(real_data / "exports" / file_name)
    assert len(corpus) == document_count
    document = corpus.iloc[0]
    assert document["id"] == first_id
    assert document["authors"][0] == first_author
    assert document["date"] == first_date
    assert len(document["text"]) > 500
    assert document["keywords"]
    assert "{" not in document["title"]


def test_document_id_is_independent_of_class_directory(tmp_path, caplog):
    write_files(tmp_path, {"None/1.txt": "a", "b/1.txt": "b", "b/x.md": "c", "new.txt": "d"})
    write_files(tmp_path, {".git/x": "", "b/x.pdf": ""})  # not documents
    before = read_corpus(tmp_path).set_index("text")
    assert before["label"].to_dict() == {"a": "None", "b": "b", "c": "b", "d": ""}
    assert "x.pdf" in caplog.text
    (tmp_path / "b").rename(tmp_path / "A")
    after = read_corpus(tmp_path).set_index("text")
    assert after["id"].to_dict() == before["id"].to_dict()
    assert after["id"].is_unique
    assert after["label"]["c"] == "A"


@pytest.mark.parametrize("names", [("train", "valid", "test"), ("Training", "dev", "Testing")])
def test_partition_directories_define_split_column(tmp_path, names):
    write_files(tmp_path, {f"{name}/class{index}/{index}": name for index, name in enumerate(names)})
    rows = read_corpus(tmp_path)[["label", "split"]].to_numpy().tolist()
    assert sorted(rows) == [["class0", "train"], ["class1", "val"], ["class2", "test"]]


def test_classes_named_like_partitions_remain_labels(tmp_path):
    write_files(tmp_path, {"training/1": "a", "development/2": "b"})
    assert read_corpus(tmp_path)["label"].tolist() == ["development", "training"]


def test_directory_enforces_document_limit(tmp_path, monkeypatch):
    write_files(tmp_path, {"pos/1": "a", "neg/2": "b"})
    monkeypatch.setattr(limits, "MAX_DOCUMENTS", 1)
    with pytest.raises(InputError, match="more than 1 documents"):
        read_corpus(tmp_path)
