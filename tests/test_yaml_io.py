"""YAML that would lose a value or exhaust a resource is rejected with its line number."""

import pytest

from taxograph.corpus.taxonomy import Taxonomy
from taxograph.utils.exceptions import InputError
from taxograph.utils.yaml_io import YAMLError, parse_yaml, parse_yaml_document

DUPLICATE_KEY = "classes:\n  - name: Birds\n  - name: Fish\n    description: Fins.\n    name: Trees\n"
DEEP_NESTING = "classes:\n" + "".join(f"{'  ' * i}- name: c{i}\n{'  ' * i}  classes:\n" for i in range(600))
ALIAS_BOMB = "classes:\n- &n0 {name: leaf}\n" + "".join(
    f"- &n{i + 1} {{name: c{i}, classes: [{', '.join([f'*n{i}'] * 9)}]}}\n" for i in range(12)
)
ALIAS_CHAIN = "classes:\n- &n0 {name: leaf}\n" + "".join(
    f"- &n{i + 1} {{name: c{i}, classes: [*n{i}]}}\n" for i in range(600)
)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        pytest.param(DUPLICATE_KEY, "line 5 repeats the key 'name' of line 3", id="duplicate_key"),
        pytest.param("classes: [a]\n'classes': [b]\n", "line 2 repeats the key 'classes'", id="quoted_duplicate"),
        pytest.param(DEEP_NESTING, "nested more than 100", id="deep_nesting"),
        pytest.param(ALIAS_CHAIN, "nested more than 100", id="alias_chain"),
        pytest.param(ALIAS_BOMB, "expand to more than", id="alias_bomb"),
        pytest.param("classes: &a [{name: x, classes: *a}]", "undefined or recursive", id="recursive_alias"),
    ],
)
def test_invalid_taxonomy_is_rejected_with_its_cause(tmp_path, source, message):
    path = tmp_path / "taxonomy.yaml"
    path.write_text(source)
    with pytest.raises(InputError, match=f"taxonomy.yaml.*{message}"):
        Taxonomy.read(path)


@pytest.mark.parametrize("parse", [parse_yaml, parse_yaml_document])
def test_merge_keys_and_repeated_values_are_not_duplicates(parse):
    document = parse("a: &base {x: x, y: x}\nb: {<<: *base, y: [x, x]}\n")
    assert dict(document["b"]) == {"x": "x", "y": ["x", "x"]}
    with pytest.raises(YAMLError, match="line 3 repeats the key 'a' of line 1"):
        parse("a: 1\nb: 2\na: 3\n")
