"""Reading a taxonomy from SKOS."""

import json

import pytest
from rdflib import Graph

from taxograph import InputError, Taxonomy, add_class

TURTLE = """\
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix : <urn:example:> .
:animals a skos:Concept ; skos:prefLabel "Animals"@en-GB, "Tiere"@de ; skos:narrower :birds .
:birds a skos:Concept ; skos:prefLabel "Birds"@en, "Vögel"@de ; skos:altLabel "Aves"@en, "Federvieh"@de ;
    skos:definition "Feathered  animals."@en .
:owls a skos:Concept ; skos:prefLabel "Eulen"@de ; skos:broader :birds, :animals, :owls .
:x a skos:Concept ; skos:prefLabel "X" ; skos:broader :y .
:y a skos:Concept ; skos:prefLabel "Y" ; skos:broader :x .
:a a skos:Concept ; skos:prefLabel "A" ; skos:broader :x .
:a2 a skos:Concept ; skos:prefLabel "A" ; skos:broader :x .
"""
EXPECTED_PATHS = ["Animals", "Animals/Birds", "Animals/Eulen", "X", "X/A", "X/A (2)", "X/Y"]


@pytest.mark.parametrize(("suffix", "format_name"), [(".ttl", "turtle"), (".rdf", "xml"), (".jsonld", "json-ld")])
def test_vocabulary_becomes_a_tree(tmp_path, suffix, format_name):
    path = tmp_path / f"vocabulary{suffix}"
    path.write_text(Graph().parse(data=TURTLE).serialize(format=format_name), encoding="utf-8")
    taxonomy = Taxonomy.read(path)
    assert ["/".join(node.path) for node in taxonomy.nodes] == EXPECTED_PATHS
    assert taxonomy.get_node("Birds").description == "Feathered animals."
    assert taxonomy.get_node("Birds").hints == ("Aves",)
    assert Taxonomy.read(path, "de").get_node("Tiere > Vögel").hints == ("Federvieh",)
    with pytest.raises(InputError, match="never modified"):
        add_class(path, "New")


def test_concepts_in_a_named_graph_are_read(tmp_path):
    context = {"skos": "http://www.w3.org/2004/02/skos/core#"}
    concept = {"@id": "urn:example:a", "@type": "skos:Concept", "skos:prefLabel": "A"}
    path = tmp_path / "vocabulary.json"
    path.write_text(json.dumps({"@context": context, "@id": "urn:example:graph", "@graph": [concept]}))
    assert Taxonomy.read(path).names == ["A"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.rdf", '<!DOCTYPE a [<!ENTITY e "text">]><a>&e;</a>', "XML entity 'e'"),
        ("a.jsonld", '{"@context": "context.jsonld"}', "not fetched"),
        ("a.jsonld", '{"@graph": [{"@context": [{"@import": "context.jsonld"}]}]}', "not fetched"),
        ("a.ttl", ":a :b", "cannot be read"),
        ("a.ttl", "", "no skos:Concept"),
    ],
)
def test_invalid_vocabulary_raises(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        Taxonomy.read(tmp_path / name)
