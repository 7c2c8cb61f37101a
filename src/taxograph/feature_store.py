"""Cached features and graphs of one corpus."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import pandas as pd

from taxograph.config.model_spec import check_graph_type
from taxograph.config.schema import Config, parse_config
from taxograph.graphs.graph import Graph
from taxograph.graphs.registry import GRAPH_COLUMNS, find_missing_column
from taxograph.serialization.state_codec import load_state, save_state
from taxograph.utils.exceptions import InputError
lazy from taxograph.features.baseline_features import BaselineFeatures
lazy from taxograph.features.embeddings import Embeddings
lazy from taxograph.features.encoder import Encoder
lazy from taxograph.features.views import View, build_view
lazy from taxograph.graphs.builders.cooccurrence import build_cooccurrence_graph
lazy from taxograph.graphs.builders.similarity import add_similarity_edges, build_knn_document_graph
lazy from taxograph.graphs.builders.word_document import build_word_document_graph

# Cache keys, which are also the relative paths (without suffix) of the stored artifacts.
BASELINE_FEATURES_KEY = "features/tfidf"
EMBEDDINGS_KEY = "features/embeddings"


class FeatureStore:
    """The features and graphs of one corpus, each computed at most once and without labels.

    Parameters
    ----------
    corpus : DataFrame
        Corpus table in canonical order. The `corpus` attribute is a copy without labels or partitions.
    config : Config, optional
        Configuration whose `features` and `graph` sections are used.
    directory : Path, optional
        Directory written by `save_features` and `save_graph`. If set, baseline features, embeddings and
        graphs are loaded from it and never rebuilt, so a pipeline stage uses the outputs of earlier stages.
    """

    def __init__(self, corpus: pd.DataFrame, config: Config | None = None, directory: Path | None = None) -> None:
        self.corpus = corpus.drop(columns="split", errors="ignore").assign(label="")
        self.config = parse_config(config)
        self.directory = directory
        self._cache: dict[Hashable, Any] = {}

    def get_baseline_features(self) -> BaselineFeatures:
        """Return the TF-IDF and category features."""

        def build_features() -> BaselineFeatures:
            return BaselineFeatures.build(self.corpus, self.config.features.max_words)

        return self._get_artifact(BASELINE_FEATURES_KEY, build_features, BaselineFeatures.from_state)

    def get_embeddings(self) -> Embeddings:
        """Return the sentence embeddings of the documents and of their titles."""

        def build_embeddings() -> Embeddings:
            return Embeddings.build(self.corpus, Encoder.from_config(self.config.features))

        return self._get_artifact(EMBEDDINGS_KEY, build_embeddings, Embeddings.from_state)

    def get_graph(self, graph_type: str) -> Graph:
        """Return the graph of type `graph_type`, or raise `InputError` if the corpus lacks its column."""
        if column := find_missing_column(graph_type, self.corpus):
            raise InputError(
                f"There is no {graph_type} graph, because the documents have no {column}. "
                "Add that column, or choose another graph."
            )
        return self._get_artifact(_get_graph_key(graph_type), lambda: self.build_graph(graph_type), Graph.from_state)

    def get_view(self, name: str) -> View:
        """Return the view called `name`. See `taxograph.features.views` for the names."""
        return self.get_or_compute(("view", name), lambda: build_view(name, self.corpus, self.get_embeddings))

    def get_or_compute[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the value cached under `key`, calling `compute` on a cache miss.

        All fits on this store use the same cache, so `key` must identify every input of `compute`
        other than the corpus and the configuration.
        """
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    def build_graph(self, graph_type: str) -> Graph:
        """Build the graph of type `graph_type`, even if it is cached or stored. Its inputs are not rebuilt."""
        check_graph_type(graph_type)
        graph_config = self.config.graph
        if graph_type in GRAPH_COLUMNS:
            return build_cooccurrence_graph(self.corpus, graph_type, graph_config)
        if graph_type == "word_doc":
            return build_word_document_graph(self.corpus, graph_config)
        if graph_type == "knn":
            return build_knn_document_graph(self.corpus, graph_config, self.get_embeddings)
        return add_similarity_edges(lambda: self.get_graph("word_doc"), self.corpus, graph_config, self.get_embeddings)

    def copy_with_overrides(
        self, graphs: dict[str, Graph], baseline_features: BaselineFeatures | None = None
    ) -> FeatureStore:
        """Return a store for the same corpus in which some artifacts are replaced.

        The copy reuses the cached baseline features and embeddings, and no other cache entry.

        Parameters
        ----------
        graphs : dict of str to Graph
            Replacement graphs by graph type.
        baseline_features : BaselineFeatures, optional
            Replacement for the baseline features.
        """
        store = FeatureStore(self.corpus, self.config, self.directory)
        for key in (BASELINE_FEATURES_KEY, EMBEDDINGS_KEY):
            if key in self._cache:
                store._cache[key] = self._cache[key]
        for graph_type, graph in graphs.items():
            store._cache[_get_graph_key(graph_type)] = graph
        if baseline_features is not None:
            store._cache[BASELINE_FEATURES_KEY] = baseline_features
        return store

    def _get_artifact[Artifact](
        self, key: str, build: Callable[[], Artifact], from_state: Callable[[dict[str, Any]], Artifact]
    ) -> Artifact:
        if self.directory is None:
            return self.get_or_compute(key, build)
        path = _get_artifact_path(self.directory, key)
        return self.get_or_compute(key, lambda: from_state(load_state(path)))


def save_features(store: FeatureStore, directory: Path) -> None:
    """Write the baseline features and embeddings of `store` for a `FeatureStore` that reads `directory`."""
    save_state(store.get_baseline_features().to_state(), _get_artifact_path(directory, BASELINE_FEATURES_KEY))
    save_state(store.get_embeddings().to_state(), _get_artifact_path(directory, EMBEDDINGS_KEY))


def save_graph(graph: Graph | None, graph_type: str, directory: Path) -> None:
    """Write `graph` for a `FeatureStore` that reads `directory`. None marks a graph whose column is missing."""
    state = None if graph is None else graph.to_state()
    save_state(state, _get_artifact_path(directory, _get_graph_key(graph_type)))


def _get_graph_key(graph_type: str) -> str:
    return f"graphs/{graph_type}"


def _get_artifact_path(directory: Path, key: str) -> Path:
    return directory / f"{key}.safetensors"
