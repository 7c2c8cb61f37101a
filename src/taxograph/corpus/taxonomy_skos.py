"""Conversion of a SKOS vocabulary to the items of a taxonomy file. Nothing but the file itself is read."""

import json
from collections import Counter, deque
from typing import Any
from xml.parsers import expat

from rdflib import RDF, SKOS, Graph, Literal
from rdflib.namespace import OWL
from rdflib.term import Node

from taxograph.utils.yaml_io import MAX_NESTING_DEPTH

# The depth that a taxonomy file can have, in which each level is a list and a mapping.
MAX_TREE_DEPTH = MAX_NESTING_DEPTH // 2 - 2
# Relative IRIs resolve against this instead of the file's location, which would affect the order of concepts.
BASE_IRI = "urn:taxograph:skos/"


def read_skos_items(content: bytes, format_name: str, language: str) -> list[dict[str, Any]]:
    """Return the `classes:` list that corresponds to the concepts in a SKOS file, sorted by name.

    A concept with several broader concepts is listed once, under the one that is nearest to a top concept.
    A cycle without a top concept above it is entered at its first concept. Deprecated concepts are omitted.
    Siblings with the same name are numbered.

    Parameters
    ----------
    content : bytes
    format_name : {"turtle", "xml", "json-ld"}
    language : str
        The preferred language tag. The alternatives are no tag, and then the file's most frequent language.

    Raises
    ------
    ValueError
        If the file is malformed, has no concept, declares an XML entity or refers to a remote JSON-LD context.
    """
    graph = _parse_graph(content, format_name)
    inverse_edges = ((broader, narrower) for narrower, broader in graph.subject_objects(SKOS.broader))
    edges = {*graph.subject_objects(SKOS.narrower), *inverse_edges}
    concepts = {*graph.subjects(RDF.type, SKOS.Concept), *graph.objects(None, SKOS.hasTopConcept)}
    concepts |= {concept for edge in edges for concept in edge if (concept, SKOS.prefLabel, None) in graph}
    concepts -= {concept for concept, value in graph.subject_objects(OWL.deprecated) if str(value) in ("true", "1")}
    if not concepts:
        raise ValueError("it has no skos:Concept")

    language_counts = Counter(map(_get_language, graph.objects(None, SKOS.prefLabel)))
    frequent_languages = sorted(language_counts, key=lambda tag: (-language_counts[tag], tag))
    languages = [language.lower(), language.lower().partition("-")[0], "", *frequent_languages]
    items = {concept: _build_item(graph, concept, languages) for concept in concepts}
    ordered_concepts = sorted(concepts, key=lambda concept: (items[concept]["name"].casefold(), str(concept)))
    return _build_tree({concept: items[concept] for concept in ordered_concepts}, edges)


def _parse_graph(content: bytes, format_name: str) -> Graph:
    try:
        if format_name == "xml":
            _check_no_entities(content)
        else:
            content = content.decode("utf-8-sig").encode()
        if format_name == "json-ld":
            json.loads(content, object_pairs_hook=_check_inline_context)
        graph = Graph().parse(data=content, format=format_name, publicID=BASE_IRI)
    # The parsers of rdflib raise SyntaxError, AssertionError, IndexError and others for malformed input.
    except Exception as error:
        raise ValueError(" ".join(str(error).split())[:300] or type(error).__name__) from None
    # The concepts of a JSON-LD document with an `@id` beside its `@graph` are in a named graph of the same store.
    union = Graph()
    for triple, _ in graph.store.triples((None, None, None), None):
        union.add(triple)
    return union


def _check_no_entities(content: bytes) -> None:
    def reject_entity(name: str, *_: Any) -> None:
        raise ValueError(f"it declares the XML entity {name!r}, and entities are not expanded. Export it as Turtle")

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = reject_entity
    parser.Parse(content, True)


def _check_inline_context(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Raise ValueError if a JSON object refers to a context by its address, which rdflib would request."""
    values = [value for key, value in pairs if key in ("@context", "@import")]
    while values:
        value = values.pop()
        if isinstance(value, str):
            raise ValueError(f"it refers to the context {value!r}, which is not fetched. Put the context in the file")
        if isinstance(value, list):
            values += value
    return dict(pairs)


def _build_item(graph: Graph, concept: Node, languages: list[str]) -> dict[str, Any]:
    def select_texts(predicate: Node, accepted_languages: list[str]) -> list[str]:
        literals = [
            value for value in graph.objects(concept, predicate) if isinstance(value, Literal) and value.strip()
        ]
        for language in accepted_languages:
            matches = [value for value in literals if _matches_language(_get_language(value), language)]
            if matches:
                return sorted({" ".join(value.split()) for value in matches})
        return []

    local_name = str(concept).rstrip("/#").replace("#", "/").rpartition("/")[2]
    name, *_ = select_texts(SKOS.prefLabel, languages) or select_texts(SKOS.notation, [""]) or [local_name]
    descriptions = select_texts(SKOS.definition, languages) or select_texts(SKOS.scopeNote, languages)
    hints = select_texts(SKOS.altLabel, languages)
    return {"name": name, "description": " ".join(descriptions), "hints": hints}


def _get_language(value: Node) -> str:
    return (value.language or "").lower() if isinstance(value, Literal) else ""


def _matches_language(tag: str, language: str) -> bool:
    return tag == language or tag.startswith(f"{language}-")


def _build_tree(items: dict[Node, dict[str, Any]], edges: set[tuple[Node, Node]]) -> list[dict[str, Any]]:
    """Nest `items` by a breadth-first search along the (broader, narrower) `edges`, in the order of `items`."""
    ranks = {concept: rank for rank, concept in enumerate(items)}
    children: dict[Node, list[Node]] = {concept: [] for concept in items}
    parents: dict[Node, Node] = {}
    known_edges = [edge for edge in edges if edge[0] in ranks and edge[1] in ranks and edge[0] != edge[1]]
    for parent, child in sorted(known_edges, key=lambda edge: (ranks[edge[1]], ranks[edge[0]])):
        children[parent].append(child)
        parents.setdefault(child, parent)

    top_items: list[dict[str, Any]] = []
    visited: set[Node] = set()
    name_counts: Counter[tuple[Node | None, str]] = Counter()

    def add_subtrees(roots: list[Node]) -> None:
        queue: deque[tuple[Node, Node | None, int]] = deque((root, None, 1) for root in roots)
        while queue:
            concept, parent, depth = queue.popleft()
            if concept in visited:
                continue
            if depth > MAX_TREE_DEPTH:
                raise ValueError(f"its concepts are nested more than {MAX_TREE_DEPTH} levels deep")
            visited.add(concept)
            item = items[concept]
            name_key = (parent, "".join(item["name"].casefold().split()))
            name_counts[name_key] += 1
            if name_counts[name_key] > 1:
                item["name"] += f" ({name_counts[name_key]})"
            siblings = top_items if parent is None else items[parent].setdefault("classes", [])
            siblings.append(item)
            queue.extend((child, concept, depth + 1) for child in children[concept])

    add_subtrees([concept for concept in items if concept not in parents])
    for concept in items:
        if concept not in visited:
            add_subtrees([_find_cycle_entry(concept, parents)])
    return top_items


def _find_cycle_entry(concept: Node, parents: dict[Node, Node]) -> Node:
    """Return the first concept that repeats on the chain of `parents` from `concept`."""
    ancestors = set()
    while concept not in ancestors:
        ancestors.add(concept)
        concept = parents[concept]
    return concept
