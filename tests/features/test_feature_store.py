"""Caching and persistence of features, views and graphs."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from synthetic_data import make_corpus, make_test_params

from taxograph import InputError
from taxograph.config.model_spec import GRAPH_TYPES
from taxograph.config.schema import parse_config
from taxograph.feature_store import FeatureStore, save_features, save_graph
from taxograph.features import views
from taxograph.graphs.registry import add_query_nodes
from taxograph.serialization.state_codec import load_state, save_state

VIEW_NAMES = ["words", "characters", "title characters", "embedding", "title", "authors"]


@pytest.fixture
def store(tiny_encoder):
    return FeatureStore(make_corpus(30), parse_config(make_test_params(tiny_encoder)))


def assert_matrices_equal(actual, expected):
    np.testing.assert_array_equal(sp.csr_array(actual).toarray(), sp.csr_array(expected).toarray())


def test_store_hides_labels_and_partitions():
    corpus = FeatureStore(make_corpus(5).assign(split="test")).corpus
    assert "split" not in corpus
    assert set(corpus["label"]) == {""}


def test_stored_artifacts_are_loaded_instead_of_rebuilt(store, tmp_path):
    save_features(store, tmp_path)
    for graph_type in GRAPH_TYPES:
        save_graph(store.get_graph(graph_type), graph_type, tmp_path)
    changed_config = store.config.with_overrides({"features.max_words": 1, "graph.neighbours": 1, "graph.window": 2})
    loaded = FeatureStore(store.corpus, changed_config, tmp_path)
    queries = make_corpus(5, seed=1)

    assert_matrices_equal(loaded.get_embeddings().titles, store.get_embeddings().titles)
    assert_matrices_equal(
        loaded.get_baseline_features().vectorizer.transform(store.corpus), store.get_baseline_features().matrix
    )
    for graph_type in GRAPH_TYPES:
        actual = add_query_nodes(loaded.get_graph(graph_type), queries)
        expected = add_query_nodes(store.get_graph(graph_type), queries)
        assert_matrices_equal(actual.to_adjacency_matrix(), expected.to_adjacency_matrix())


def test_missing_stored_graph_is_an_error(store, tmp_path):
    with pytest.raises(InputError, match=r"co_author\.safetensors"):
        FeatureStore(store.corpus, store.config, tmp_path).get_graph("co_author")


def test_saved_view_transformers_are_independent_of_module_constants(store, tmp_path, monkeypatch):
    transformers = {name: store.get_view(name).transformer for name in VIEW_NAMES}
    save_state(views.export_view_transformers(transformers), tmp_path / "views.safetensors")
    monkeypatch.setattr(views, "WORD_NGRAM_SIZES", (1,))
    monkeypatch.setattr(views, "CHARACTER_NGRAM_SIZES", (2,))
    monkeypatch.setattr(views, "MAX_WORD_LENGTH", 3)
    loaded = views.import_view_transformers(load_state(tmp_path / "views.safetensors"))
    for name, vectors in views.transform_views(store.corpus, loaded).items():
        assert_matrices_equal(vectors, store.get_view(name).vectors)


def test_copy_overrides_graphs_and_reuses_features(store):
    features = store.get_baseline_features()
    replacement = store.get_graph("co_author")
    copy = store.copy_with_overrides({"knn": replacement})
    assert copy.get_graph("knn") is replacement
    assert copy.get_baseline_features() is features
    assert store.get_graph("knn").graph_type == "knn"


def test_store_with_cached_values_can_be_pickled(store):
    expected = store.get_view("embedding").vectors
    store.get_graph("word_doc_sim")
    assert_matrices_equal(pickle.loads(pickle.dumps(store)).get_view("embedding").vectors, expected)
