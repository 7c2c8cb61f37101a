"""Migration of feature and graph state from format 3 to format 4.

Format 3 did not store the constants below. They are fixed here, independently of the current defaults.
"""

from typing import Any

type State = dict[str, Any]

ENCODER_ALGORITHM_VERSION = 1
MIN_NORM = 1e-6
WORD_NGRAM_SIZES = (1, 2)
CHARACTER_NGRAM_SIZES = (3, 4, 5)
MAX_WORD_LENGTH = 30
EMBEDDING_VIEW_SOURCES = {"embedding": "full_text", "title": "title"}
CHARACTER_VIEW_SOURCES = {"characters": "full_text", "title characters": "title"}


def migrate_tfidf(old: State) -> State:
    """Convert the fields of a format 3 `Tfidf` to the state of `Tfidf`."""
    return {"terms": old["terms"], "idf": old["idf"], "max_terms_per_row": old.get("most_per_row")}


def migrate_encoder(old: State) -> State:
    """Convert the fields of a format 3 `Encoder` to the state of `Encoder`."""
    return {
        "model_id": old["name"],
        "revision": old["revision"],
        "prefix": old["prefix"],
        "max_tokens": old["window"],
        "precision": old["precision"],
        "algorithm_version": ENCODER_ALGORITHM_VERSION,
    }


def migrate_baseline_vectorizer(old_vocabularies: State) -> State:
    """Convert format 3 `vocabularies` to the state of `BaselineVectorizer`."""
    return {column: migrate_tfidf(old_vocabularies[column]) for column in ("title", "text", "categories")}


def migrate_view_transformers(old_recipes: State) -> State:
    """Convert format 3 `recipes` to the argument of `import_view_transformers`."""
    return {name: _migrate_view_transformer(name, old) for name, old in old_recipes.items()}


def migrate_graph(old: State) -> State:
    """Convert the fields of a format 3 `Graph` to the state of `Graph`."""
    return {
        "graph_type": old["kind"],
        "document_count": old["documents"],
        "group_adjacency": old["links"],
        "groups": old["groups"],
        "words": old["words"],
        "statistics": old["counts"],
        "builder_state": _migrate_builder_state(old["recipe"]),
        "dropped_degree": old.get("dropped_degree"),
    }


def _migrate_view_transformer(name: str, old: State) -> State:
    if name not in EMBEDDING_VIEW_SOURCES:
        return {"type": "terms", "analyzer": _make_analyzer_state(name), "tfidf": migrate_tfidf(old)}
    return {
        "type": "embedding",
        "source": EMBEDDING_VIEW_SOURCES[name],
        "encoder": migrate_encoder(old["encoder"]),
        "center": old["centre"],
        "min_norm": MIN_NORM,
    }


def _make_analyzer_state(view_name: str) -> State:
    if view_name == "words":
        return {"source": "full_text", "unit": "words", "ngram_sizes": list(WORD_NGRAM_SIZES), "max_word_length": None}
    if view_name in CHARACTER_VIEW_SOURCES:
        return {
            "source": CHARACTER_VIEW_SOURCES[view_name],
            "unit": "characters",
            "ngram_sizes": list(CHARACTER_NGRAM_SIZES),
            "max_word_length": MAX_WORD_LENGTH,
        }
    return {"source": view_name, "unit": "values", "ngram_sizes": [], "max_word_length": None}


def _migrate_builder_state(old: State) -> State:
    state: State = {}
    if "held" in old:
        state["group_values"] = {"terms": old["held"]["terms"], "matrix": old["held"]["matrix"]}
        state["frequent_values"] = old["commonest"]
    if "idf" in old:
        state["tokenizer"] = "textgcn" if old["settings"]["recipe"] == "paper" else "standard"
        state["idf"] = old["idf"]
    if "similar" in old:
        state["similarity_index"] = _migrate_similarity_index(old["similar"])
    return state


def _migrate_similarity_index(old: State) -> State:
    if old["similarity"] == "cosine":
        vectorizer = {"encoder": migrate_encoder(old["encoder"]), "center": old["centre"], "min_norm": MIN_NORM}
    else:
        vectorizer = {"tfidf": migrate_tfidf(old["tfidf"])}
    return {
        "metric": old["similarity"],
        "neighbor_count": old["neighbours"],
        "min_similarity": old["threshold"],
        "vectors": old["vectors"],
        "vectorizer": vectorizer,
    }
