"""Training on every label, and prediction with alternatives and similar labeled documents."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from taxograph.config.model_spec import ModelSpec
from taxograph.config.schema import Config, Params, parse_config
from taxograph.corpus.label_matrix import LABEL_SEPARATOR, NO_CLASS_CELL
from taxograph.corpus.labels import LabeledCorpus
from taxograph.feature_store import FeatureStore
from taxograph.inference.example_index import ExampleIndex, get_display_titles
from taxograph.inference.explanations import TERM_COUNT, Explainer, Explanation, WeightedTerms
from taxograph.inference.novelty import NEIGHBOR_COUNT
from taxograph.inference.status import Status, StatusModel, assign_statuses, find_rows_with_text
from taxograph.models.base import BaseDocumentClassifier
from taxograph.models.persistence import restore_model, save_model
from taxograph.models.registry import get_model_class, make_model
from taxograph.serialization.model_io import read_model_directory
from taxograph.utils.exceptions import InputError
from taxograph.utils.progress import track_progress
lazy from taxograph.corpus.sources import Data, iter_corpus_chunks, load_collection

logger = logging.getLogger(__name__)

ALTERNATIVE_COUNT = 2
MIN_CALIBRATION_LABELS = 30
CHUNK_SIZE = 10_000


@dataclass(frozen=True)
class Filer:
    """A fitted model with an index of its labeled documents. `train` and `load` return one.

    Attributes
    ----------
    model : BaseDocumentClassifier
        The scikit-learn estimator.
    example_index : ExampleIndex
        The source of the `similar_*` columns of a prediction.
    status_model : StatusModel
        The source of the `status` and `novelty` columns.
    explainer : Explainer
        The source of the `terms_*` columns.
    """

    model: BaseDocumentClassifier
    example_index: ExampleIndex
    status_model: StatusModel
    explainer: Explainer

    @classmethod
    def fit(
        cls, labeled_corpus: LabeledCorpus, model_name: str, config: Config, feature_store: FeatureStore | None = None
    ) -> Self:
        """Fit a model on every label.

        Parameters
        ----------
        labeled_corpus : LabeledCorpus
        model_name : str
        config : Config
            The settings, which are saved with the model.
        feature_store : FeatureStore, optional
            The features of `labeled_corpus.corpus`. By default they are computed.
        """
        if feature_store is None:
            feature_store = FeatureStore(labeled_corpus.corpus, config)
        labels = labeled_corpus.labels
        model = make_model(model_name, config.to_params(), taxonomy=labeled_corpus.taxonomy)
        model.fit(feature_store, labels)
        if len(model.classes_) < 2:
            raise InputError(f"Every label is {model.classes_[0]!r}. Label a second class, or add one to the taxonomy.")
        if labels.labeled_count < MIN_CALIBRATION_LABELS:
            logger.warning(
                "With %d labels the confidences are not calibrated: they rank the predictions, "
                "but do not estimate accuracy.",
                labels.labeled_count,
            )
        # Embeddings measure similarity better, but a model without an encoder must not require one for retrieval.
        view_name = "embedding" if model.uses_embeddings else "words"
        example_index = ExampleIndex.from_feature_store(feature_store, labels, view_name)
        status_model = StatusModel.fit(model, example_index, feature_store, labels)
        return cls(model, example_index, status_model, Explainer.fit(model, feature_store.corpus, labels))

    def predict(self, data: Data, params: Params = None) -> pd.DataFrame:
        """Classify documents.

        Parameters
        ----------
        data : str, Path, DataFrame or list of str
            A file, a built-in dataset, a table or a list of texts.
        params : mapping or Config, optional
            Settings. Unless they include `data.columns`, the column names used in training apply where
            `data` has those columns. `predict.target_precision` defaults to its value in training.

        Returns
        -------
        DataFrame
            One row per document, with its label and confidence, the next most probable classes, the
            most similar labeled documents, its status and its novelty. docs/predictions.md lists the columns.
        """
        return pd.concat(self.predict_batches(data, params), ignore_index=True)

    def predict_batches(self, data: Data, params: Params = None) -> Iterator[pd.DataFrame]:
        """Like `predict`, but yield the rows in batches, so that `data` does not have to fit in memory."""
        return self._iter_predictions(data, parse_config(params))

    def predict_corpus(self, corpus: pd.DataFrame, params: Params = None) -> pd.DataFrame:
        """Like `predict`, for a corpus table."""
        return self._build_predictions(corpus, self._find_threshold(parse_config(params)))

    def compute_novelty(self, corpus: pd.DataFrame) -> np.ndarray:
        """Return the `novelty` column of the predictions for a corpus table of documents with text."""
        return self._build_columns(corpus, threshold=np.inf)["novelty"]

    def explain_corpus(
        self, corpus: pd.DataFrame, class_names: Sequence[str], term_count: int = TERM_COUNT
    ) -> list[Explanation]:
        """Find the terms of each document that count for and against a class.

        Parameters
        ----------
        corpus : DataFrame
            A corpus table.
        class_names : sequence of str
            The class to explain for each row, such as its predicted `label`.
        term_count : int, default=5
            The maximum number of terms for the class, and of terms against it.
        """
        class_indices = pd.Index(self.model.class_names_).get_indexer(pd.Index(class_names))
        if (class_indices < 0).any():
            unknown_name = list(class_names)[class_indices.argmin()]
            raise InputError(f"The model has no class {unknown_name!r}. Use one of `model.class_names_`.")
        return self.explainer.explain_classes(corpus, class_indices, term_count)

    def save(self, folder: str | Path) -> None:
        """Atomically write the model and its example index to the directory `folder`, which `load` opens."""
        extra_state = {"status_model": self.status_model.to_state(), "explainer": self.explainer.to_state()}
        save_model(self.model, Path(folder), self.example_index.to_state() | extra_state)

    def _find_threshold(self, config: Config) -> float:
        predict_config = config.predict if config.predict.model_fields_set else self.model.config.predict
        return self.status_model.find_threshold(predict_config.target_precision)

    def _iter_predictions(self, data: Data, config: Config) -> Iterator[pd.DataFrame]:
        uses_training_columns = not config.data.columns
        reader_config = self.model.config if uses_training_columns else config
        chunks = iter_corpus_chunks(data, reader_config, CHUNK_SIZE, optional_columns=uses_training_columns)
        threshold = None
        with track_progress(description="predicting") as progress_bar:
            for corpus in chunks:
                # Deferred until the first chunk is read, so that no warning precedes an error in `data`.
                if threshold is None:
                    threshold = self._find_threshold(config)
                yield self._build_predictions(corpus, threshold)
                progress_bar.update(len(corpus))

    def _build_predictions(self, corpus: pd.DataFrame, threshold: float) -> pd.DataFrame:
        """Classify the documents with text. The others keep only their id and title, and get `Status.NO_TEXT`."""
        has_text = find_rows_with_text(corpus)
        columns = {"id": corpus["id"].to_numpy(dtype=object)}
        for name, values in self._build_columns(corpus[has_text], threshold).items():
            is_numeric = values.dtype.kind == "f"
            columns[name] = np.full(len(corpus), np.nan) if is_numeric else np.full(len(corpus), "", object)
            columns[name][has_text] = values
        columns["title"] = get_display_titles(corpus)
        columns["status"][~has_text] = Status.NO_TEXT.value
        return pd.DataFrame(columns)

    def _build_columns(self, corpus: pd.DataFrame, threshold: float) -> dict[str, np.ndarray]:
        logits = self.model.compute_logits(corpus)
        probabilities = self.model.calibrator_.transform(logits)
        index = self.example_index
        vectors = index.compute_vectors(corpus)
        example_indices, similarities = index.find_nearest_examples(corpus, NEIGHBOR_COUNT, vectors)
        mean_similarities = index.average_class_similarities(example_indices, similarities)
        assessment = self.status_model.evaluate_predictions(
            self.model, index, corpus, logits=logits, vectors=vectors, similarities=mean_similarities
        )
        ranked_classes, has_prediction = self._rank_classes(probabilities)
        return {
            **self._build_label_columns(probabilities, ranked_classes, has_prediction),
            "title": get_display_titles(corpus),
            **self._build_example_columns(example_indices),
            "labels": self.model.select_hierarchical_labels(probabilities).to_strings(),
            "status": assign_statuses(assessment.scores, assessment.is_outlier, threshold),
            "novelty": assessment.novelty.round(3),
            **_build_similarity_columns(similarities),
            **self._build_term_columns(corpus, ranked_classes[:, 0], has_prediction),
        }

    def _build_term_columns(
        self, corpus: pd.DataFrame, class_indices: np.ndarray, has_prediction: np.ndarray
    ) -> dict[str, np.ndarray]:
        explanations = self.explainer.explain_classes(corpus, class_indices)
        terms_for = np.array([_join_terms(explanation.terms_for) for explanation in explanations], object)
        terms_against = np.array([_join_terms(explanation.terms_against) for explanation in explanations], object)
        return {
            "terms_for": np.where(has_prediction, terms_for, ""),
            "terms_against": np.where(has_prediction, terms_against, ""),
        }

    def _rank_classes(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of each row's best classes, predicted ones first, and False where the model abstains."""
        is_selected = self.model.select_labels(probabilities).indicator.toarray()
        has_prediction = is_selected.any(axis=1) | (np.ptp(probabilities, axis=1) > 0)
        class_indices = np.flatnonzero(np.array(self.model.class_names_) != NO_CLASS_CELL)
        sort_keys = (-probabilities[:, class_indices], ~is_selected[:, class_indices])
        ranks = np.lexsort(sort_keys)[:, : 1 + ALTERNATIVE_COUNT]
        return class_indices[ranks], has_prediction

    def _build_label_columns(
        self, probabilities: np.ndarray, ranked_classes: np.ndarray, has_prediction: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return the `label*` and `confidence*` columns. All are empty in a row where the model abstains."""
        class_names = np.array(self.model.class_names_, dtype=object)
        row_indices = np.arange(len(probabilities))
        columns = {}
        for rank, class_indices in enumerate(ranked_classes.T):
            confidences = probabilities[row_indices, class_indices].round(4)
            columns[_format_column_name("label", rank)] = np.where(has_prediction, class_names[class_indices], "")
            columns[_format_column_name("confidence", rank)] = np.where(has_prediction, confidences, np.nan)
        return columns

    def _build_example_columns(self, example_indices: np.ndarray) -> dict[str, np.ndarray]:
        """Return the `similar_*` columns."""
        index = self.example_index
        example_labels = np.where(index.has_class, index.labels.to_strings(), NO_CLASS_CELL)
        # The padding index -1 selects the appended empty string.
        example_fields = {
            "similar_id": np.append(index.ids, ""),
            "similar_label": np.append(example_labels, ""),
            "similar_title": np.append(index.titles, ""),
        }
        columns = {}
        for rank, indices in enumerate(example_indices.T):
            for name, values in example_fields.items():
                columns[_format_column_name(name, rank)] = values[indices]
        return columns


def train(data: Data, model: str = "fusion", params: Params = None) -> Filer:
    """Train a model on the labeled and unlabeled documents in `data`.

    Parameters
    ----------
    data : str, Path or DataFrame
        A file, a built-in dataset or a table.
    model : str, default="fusion"
        A model name, such as "svm" or "gcn@co_author".
    params : mapping or Config, optional
        Settings, with the keys of params.yaml.

    Returns
    -------
    Filer
    """
    config = parse_config(params)
    spec = ModelSpec.parse(model)
    return Filer.fit(load_collection(data, config), spec.name, config)


def load(folder: str | Path) -> Filer:
    """Load the model that `Filer.save` or `taxograph train` wrote to the directory `folder`.

    Raises
    ------
    InputError
        If a file is missing, damaged, or belongs to another model.
    """
    stored_model = read_model_directory(Path(folder))
    if stored_model.example_index_state is None:
        raise InputError(
            f"{folder} contains an estimator without an example index. "
            "Open it with load_model, or use `taxograph train`."
        )
    model = restore_model(get_model_class(stored_model.metadata["name"]), stored_model)
    index_state = stored_model.example_index_state
    example_index = ExampleIndex.from_state(index_state)
    if "status_model" in index_state:
        status_model = StatusModel.from_state(index_state["status_model"])
    else:
        status_model = StatusModel.from_example_index(example_index)
    return Filer(model, example_index, status_model, Explainer.from_state(index_state.get("explainer"), model))


def _build_similarity_columns(similarities: np.ndarray) -> dict[str, np.ndarray]:
    """Return the `similarity*` columns, which are empty where there is no similar document."""
    values = np.where(similarities > 0, similarities.round(3), np.nan)
    return {_format_column_name("similarity", rank): column for rank, column in enumerate(values.T)}


def _join_terms(weighted_terms: WeightedTerms) -> str:
    return LABEL_SEPARATOR.join(term for term, _ in weighted_terms)


def _format_column_name(name: str, rank: int) -> str:
    return f"{name}_{rank + 1}" if rank else name
