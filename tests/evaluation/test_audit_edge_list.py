import pytest
from synthetic_data import make_corpus

from taxograph.corpus.schema import sort_by_content_hash
from taxograph.corpus.sources import load_corpus
from taxograph.graphs.edge_list import read_edge_list
from taxograph.utils.exceptions import InputError

# The ids are the row numbers in reverse order, so confusing the two changes the edges.
CORPUS = load_corpus(make_corpus(6).assign(id=["5", "4", "3", "2", "1", "0"]))


def parse_edges(directory, csv_text, corpus=CORPUS):
    """Return the weight of each directed edge in `csv_text`, keyed by the concatenation of its two ids."""
    path = directory / "edges.csv"
    path.write_text(csv_text)
    adjacency = read_edge_list(path, corpus).group_adjacency.todok()
    ids = sort_by_content_hash(corpus)["id"]
    return {ids[source] + ids[target]: weight for (source, target), weight in adjacency.items()}


def test_header_selects_ids_or_row_numbers(tmp_path):
    assert parse_edges(tmp_path, "Source, Target\n0, 2\n") == {"02": 1, "20": 1}
    assert parse_edges(tmp_path, "source_row,target_row\n0,2\n") == {"53": 1, "35": 1}


def test_duplicate_edges_use_the_maximum_weight_and_self_loops_and_zero_weights_are_dropped(tmp_path):
    assert parse_edges(tmp_path, "source,target,weight\n0,1,2\n1,0,0.5\n3,3,1\n4,5,0\n") == {"01": 2, "10": 2}


def test_header_without_rows_yields_no_edges(tmp_path):
    assert parse_edges(tmp_path, "source,target\n") == {}


@pytest.mark.parametrize(
    ("csv_text", "expected_message"),
    [
        ("0,1\n1,2\n", "needs the header source,target"),
        ("source,target\n0,1\n1,9\n", "row 3: '9' is not a document id"),
        ("source_row,target_row\n0,6\n", "row 2: '6' is not a row number.*0 to 5"),
        ("source_row,target_row\n-1,2\n", "'-1' is not a row number"),
        ("source_row,target_row\n1.5,2\n", "'1.5' is not a row number"),
        ("source_row,target_row\n1,\n", "'' is not a row number"),
        ("source,target,weight\n0,1,-2\n", "'-2' is not a valid weight"),
        ("source,target,weight\n0,1,inf\n", "'inf' is not a valid weight"),
    ],
)
def test_invalid_input_raises_with_the_invalid_value(tmp_path, csv_text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_edges(tmp_path, csv_text)


def test_duplicate_id_raises_only_if_an_edge_references_it(tmp_path):
    corpus = CORPUS.assign(id=["5", "5", "3", "2", "1", "0"])
    assert parse_edges(tmp_path, "source,target\n0,3\n", corpus) == {"03": 1, "30": 1}
    with pytest.raises(InputError, match="'5' is the id of several documents"):
        parse_edges(tmp_path, "source,target\n0,5\n", corpus)


def test_missing_file_raises(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_edge_list(tmp_path / "missing.csv", CORPUS)


def test_row_numbers_raise_if_an_empty_row_makes_them_ambiguous(tmp_path):
    data_path = tmp_path / "data.csv"
    edges_path = tmp_path / "edges.csv"
    edges_path.write_text("source_row,target_row\n0,1\n")
    data_path.write_text('text,label\n"two\nlines",a\nsecond,b\n\n')
    assert read_edge_list(edges_path, load_corpus(data_path), data_path).edge_count == 2
    data_path.write_text("text,label\nfirst,a\n,\nsecond,b\n")
    with pytest.raises(InputError, match="row 3 is empty"):
        read_edge_list(edges_path, load_corpus(data_path), data_path)
