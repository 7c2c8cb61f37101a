"""Normalization of arXiv ids, and validation of the `arxiv` config section."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from taxograph.config.schema import parse_config
from taxograph.corpus.arxiv.ids import read_ids
from taxograph.utils.arxiv_ids import parse_arxiv_id
from taxograph.utils.exceptions import InputError
from taxograph.utils.yaml_io import parse_yaml


@pytest.mark.parametrize("arxiv_id", ["2307.10700", "0704.0001", "solv-int/9901001"])
@pytest.mark.parametrize(
    "template",
    [
        " {} ",
        "{}v12",
        "arXiv:{}v2 [cs.CL]",
        "http://arxiv.org/abs/{}v1",
        "https://www.arxiv.org/pdf/{}v3.pdf",
        "arxiv.org/abs/{}?context=cs",
        "https://doi.org/10.48550/arXiv.{}",
        "oai:arXiv.org:{}",
    ],
)
def test_prefix_and_version_are_removed(arxiv_id, template):
    assert parse_arxiv_id(template.format(arxiv_id)) == arxiv_id


def test_subject_class_is_removed_from_legacy_id():
    assert parse_arxiv_id("math.GT/0309136v1") == "math/0309136"


@pytest.mark.parametrize("text", ["", "None", "2307.107", "10.1145/2307.10700", "https://example.org/abs/2307.10700"])
def test_non_arxiv_id_returns_none(text):
    assert parse_arxiv_id(text) is None


@given(st.integers(8, 40), st.integers(1, 12), st.integers(1, 9999))
def test_id_parsed_as_yaml_float_is_zero_padded(year, month, number):
    digit_count = 5 if year >= 15 else 4
    arxiv_id = f"{year:02}{month:02}.{number:0{digit_count}}"
    assert parse_config(parse_yaml(f"arxiv: {{ids: [{arxiv_id}]}}")).arxiv.ids == [arxiv_id]


def test_config_accepts_null_empty_and_comma_separated_values():
    params = parse_yaml("arxiv: {query: null, ids: '2307.10700v1,2307.10700', until: ''}")
    arxiv_config = parse_config(params).arxiv
    assert arxiv_config.query == ""
    assert arxiv_config.ids == ["2307.10700"]
    assert arxiv_config.until is None


def test_config_accepts_unbalanced_parenthesis_inside_quotes():
    query = 'ti:"a (b" AND (c OR d)'
    assert parse_config({"arxiv.query": query}).arxiv.query == query


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("query", "a) OR (b"),
        ("query", 'ti:"open'),
        ("ids", ["abc"]),
        ("ids", [2307.123456]),
        ("until", "31.01.2025"),
        ("until", 2025),
        ("url", "arxiv"),
    ],
)
def test_invalid_value_raises_with_its_key(key, value):
    with pytest.raises(InputError, match=f"arxiv.{key}="):
        parse_config({f"arxiv.{key}": value})


def test_read_ids_skips_byte_order_mark_comments_and_blank_lines(tmp_path):
    path = tmp_path / "ids.txt"
    path.write_bytes(b"\xef\xbb\xbf# To read\r\n2307.10700v2  # good\r\n\r\nhttps://arxiv.org/abs/cs/0101001\r\n")
    assert read_ids(path) == ["2307.10700", "cs/0101001"]


@pytest.mark.parametrize(
    ("content", "message"), [("2307.10700\n2307.107\n", r"line 2: '2307\.107'"), ("# comment\n", "contains no ids")]
)
def test_read_ids_rejects_invalid_file(tmp_path, content, message):
    path = tmp_path / "ids.txt"
    path.write_text(content)
    with pytest.raises(InputError, match=message):
        read_ids(path)
