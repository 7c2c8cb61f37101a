"""Interactive labeling of one corpus: each answer is stored, and then updates the model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from taxograph.active_learning.incremental import IncrementalLearner
from taxograph.active_learning.incremental_base import BaseIncrementalLearner
from taxograph.active_learning.screening_learner import CLASS_NAMES as SCREENING_CLASS_NAMES
from taxograph.active_learning.screening_learner import ScreeningLearner
from taxograph.active_learning.screening_state import ScreeningState
from taxograph.config.schema import Config
from taxograph.corpus.label_cells import map_class_names, parse_label_cells
from taxograph.corpus.label_matrix import LABEL_SEPARATOR, NO_CLASS_CELL, LabelMatrix, LabelSource
from taxograph.corpus.label_store import Answer, AnswerKind, Selection, make_answer, open_label_store
from taxograph.corpus.label_store.answer import SUGGESTION_SOURCE
from taxograph.corpus.label_store.matching import DocumentIndex
from taxograph.corpus.label_store.reconciliation import SELECTION_PRECEDENCE, get_lasting_selection
from taxograph.corpus.labels import SOURCE_BY_SELECTION, apply_labels, get_label_source
from taxograph.corpus.schema import sort_by_content_hash
from taxograph.corpus.screening_labels import UNSURE, parse_decision
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.feature_store import FeatureStore
from taxograph.inference.status import find_rows_with_text
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import FileSignature, get_file_signature

ANSWER_SOURCE = "web"
_SELECTION_BY_SOURCE = {source: selection for selection, source in SOURCE_BY_SELECTION.items()}


@dataclass(frozen=True)
class DocumentState:
    """What the user has said about one document.

    Attributes
    ----------
    labels : tuple of str or None
        None if the document is unlabeled, and empty if it fits no class.
    source : LabelSource
    selection : Selection
        The selection with the highest precedence among the document's answers.
    is_skipped : bool
        Whether its latest answer is a skip.
    is_unsure : bool
        Whether its screening decision is "unsure", which is no label.
    is_checked : bool
        Whether its latest answer confirmed or corrected an existing label.
    note : str
    """

    labels: tuple[str, ...] | None = None
    source: LabelSource = LabelSource.NONE
    selection: Selection = "manual"
    is_skipped: bool = False
    is_unsure: bool = False
    is_checked: bool = False
    note: str = ""

    def has_same_answer(self, other: DocumentState) -> bool:
        """Return whether `other` has the same answer. A label differs from an accepted prediction of that class."""
        keys = [(state.labels, state.training_labels, state.is_skipped, state.is_unsure) for state in (self, other)]
        return keys[0] == keys[1]

    @property
    def training_labels(self) -> tuple[str, ...] | None:
        """The labels to learn from, in which "fits no class" is a class, so that it can be suggested."""
        # An accepted prediction would leak the other labels into their leave-one-out scores.
        if self.labels is None or self.source == LabelSource.MODEL:
            return None
        return self.labels or (NO_CLASS_CELL,)


class LabelingSession:
    """The labels of a corpus and a model that follows them. Instances are not thread-safe.

    Parameters
    ----------
    source : DataFrame
        The corpus table, with the source's labels.
    config : Config
        `data.labels` is required.
    dataset : str, optional
        The name of the built-in dataset that `source` was loaded from.

    Attributes
    ----------
    corpus : DataFrame
        `source` in canonical order. All rows refer to it.
    states : list of DocumentState
    answer_order : dict of int to None
        The rows with a stored label, in the order of their first one.
    screening : ScreeningState or None
        The decisions, if `data.task` is "screening".
    revision : int
        It increases whenever the labels or the model change.
    """

    def __init__(self, source: pd.DataFrame, config: Config, dataset: str | None = None) -> None:
        if not config.data.labels:
            raise InputError("data.labels is not set, so answers cannot be stored. Set it to labels.csv.")
        self.corpus = sort_by_content_hash(source)
        self.config = config
        self.dataset = dataset
        self.store = open_label_store(config.data.labels)
        self.feature_store = FeatureStore(self.corpus, config)
        self.has_text = find_rows_with_text(self.corpus)
        self.revision = 0
        self.screening: ScreeningState | None = None
        self._row_by_id = {document_id: row for row, document_id in enumerate(self.corpus["id"].tolist())}
        self._undo_entries: dict[str, tuple[int, DocumentState, DocumentState]] = {}
        self._read_labels()
        self.learner = self.build_learner(self.get_training_labels(), self.taxonomy, use_embeddings=False)

    @property
    def is_multi_label(self) -> bool:
        """Whether the probabilities are per class."""
        # The learner detects a document with several classes when it calibrates.
        self.learner.compute_probabilities(np.empty(0, int))
        return isinstance(self.learner, IncrementalLearner) and self.learner.is_multi_label

    def get_row(self, document_id: str) -> int:
        """Return the row of a document. Raises InputError if there is none."""
        if document_id not in self._row_by_id:
            raise InputError(f"No document has the id {document_id!r}. Reload the page.")
        return self._row_by_id[document_id]

    def get_training_labels(self) -> LabelMatrix:
        """Return the `training_labels` of all documents, with a column for every leaf of the taxonomy."""
        labels = LabelMatrix.from_rows([state.training_labels for state in self.states])
        leaf_names = SCREENING_CLASS_NAMES if self.screening else self.get_class_spellings(self.taxonomy.names)
        return labels.reindex_classes(dict.fromkeys([*leaf_names, *labels.class_names]))

    def get_class_spellings(self, names: Iterable[str]) -> list[str]:
        """Return the spelling that the labels use for each of `names`."""
        return map_class_names(names, self.taxonomy, self._spellings)

    def build_learner(self, labels: LabelMatrix, taxonomy: Taxonomy, *, use_embeddings: bool) -> BaseIncrementalLearner:
        """Fit a new learner. This reads no mutable attribute, so another thread may call it."""
        task = self.config.data.task
        if task == "screening":
            return ScreeningLearner(self.feature_store, labels, use_embeddings=use_embeddings)
        is_multi_label = task == "multi_label" or labels.is_multi_label
        return IncrementalLearner(
            self.feature_store, labels, is_multi_label=is_multi_label, taxonomy=taxonomy, use_embeddings=use_embeddings
        )

    def replace_learner(self, learner: BaseIncrementalLearner, taxonomy: Taxonomy) -> None:
        """Use a result of `build_learner` for `taxonomy`, after applying the changes since it was fitted."""
        labels = self.get_training_labels()
        is_single_label_again = self.config.data.task == "auto" and self.is_multi_label and not labels.is_multi_label
        if taxonomy != self.taxonomy or is_single_label_again:
            learner = self.build_learner(labels, self.taxonomy, use_embeddings=learner.use_embeddings)
        learner.update_labels(labels)
        self.learner = learner
        self.revision += 1

    def load_changes(self) -> None:
        """Apply what other processes have changed in the label store, the sheets or the taxonomy."""
        if self._signatures != self._get_signatures():
            taxonomy = self.taxonomy
            self._read_labels()
            self.replace_learner(self.learner, taxonomy)

    def select_question(self, busy_rows: Iterable[int] = ()) -> tuple[int, Selection] | None:
        """Return the next row to label and its selection, or None. `busy_rows` are returned only as a last resort."""
        is_excluded = np.array([state.labels is not None or state.is_skipped for state in self.states], bool)
        is_excluded |= self.screening.decisions == UNSURE if self.screening else ~self.has_text
        excluded_rows = np.flatnonzero(is_excluded).tolist()
        question = self.learner.select_question([*excluded_rows, *busy_rows])
        return question or self.learner.select_question(excluded_rows)

    def record_answer(
        self, row: int, labels: Sequence[str], kind: AnswerKind, selection: Selection, note: str = ""
    ) -> str:
        """Store an answer durably, update the model, and return the answer's id.

        The parameters are those of `make_answer`. Raises InputError, and stores nothing, if a label is invalid.
        """
        names = self._validate_labels(labels) if kind == "label" else ()
        answer = make_answer(self.corpus, row, names, kind=kind, selection=selection, source=ANSWER_SOURCE, note=note)
        return self._store_answers([(row, answer)])[0]

    def accept_predictions(self, labels_by_row: dict[int, tuple[str, ...]]) -> list[str]:
        """Store predictions as the labels of unlabeled rows, marked as suggestions, and return the answers' ids."""
        valid_labels = {labels: self._validate_labels(labels) for labels in set(labels_by_row.values())}
        row_answers = [
            (row, make_answer(self.corpus, row, valid_labels[labels], selection="model", source=SUGGESTION_SOURCE))
            for row, labels in labels_by_row.items()
            if self.states[row].labels is None
        ]
        return self._store_answers(row_answers)

    def undo_answers(self, answer_ids: Iterable[str]) -> int:
        """Restore the documents of answers from this session, unless they have changed since. Returns their count."""
        entries = [self._undo_entries[answer_id] for answer_id in answer_ids if answer_id in self._undo_entries]
        row_answers = []
        for row, before, after in entries:
            if not self.states[row].has_same_answer(after):
                continue
            make_row_answer = partial(
                make_answer, self.corpus, row, selection=after.selection, source=ANSWER_SOURCE, note=before.note
            )
            if before.is_unsure:
                answer = make_row_answer(UNSURE)
            elif before.source == LabelSource.MODEL:
                answer = make_row_answer(before.labels or (), source=SUGGESTION_SOURCE)
            elif before.source in (LabelSource.NONE, LabelSource.CORPUS):
                answer = make_row_answer(kind="retract")
            else:
                answer = make_row_answer(before.labels or ())
            row_answers.append((row, answer))
            if before.is_skipped:
                row_answers.append((row, make_row_answer(kind="skip")))
        self._store_answers(row_answers)
        return len({row for row, _ in row_answers})

    @cached_property
    def _document_index(self) -> DocumentIndex:
        return DocumentIndex(self.corpus)

    def _get_signatures(self) -> list[FileSignature]:
        paths = [self.store.log_path, self.store.workbook_path, self.config.data.labels, self.config.data.taxonomy]
        return [get_file_signature(Path(path)) for path in paths if path]

    def _read_labels(self) -> None:
        # The signatures precede the reads, so that a concurrent write causes another read.
        signatures = self._get_signatures()
        labeled_corpus = apply_labels(self.corpus, self.config, self.dataset)
        labels = labeled_corpus.labels
        answers = self.store.read_answers()
        if self.config.data.task == "screening":
            self.screening = ScreeningState.load(self.corpus, self.config)
        self.taxonomy = labeled_corpus.taxonomy
        self._spellings = labels.class_names
        self.states = [DocumentState()] * len(labels)
        self.answer_order: dict[int, None] = {}
        keys = [(answer.document_id, answer.content_hash) for answer in answers]
        document_ids = self._document_index.match_keys(keys) if keys else {}
        for key, answer in zip(keys, answers, strict=True):
            if key in document_ids:
                self._apply_answer(self._row_by_id[document_ids[key]], answer)
        # The resolved labels take precedence: they include the source's, and rows that were typed in a sheet.
        for row, names in enumerate(labels.to_rows()):
            state, source = self.states[row], LabelSource(labels.sources[row])
            if names is not None or state.labels is not None:
                row_labels = None if names is None else tuple(names)
                selection = _SELECTION_BY_SOURCE.get(source, state.selection)
                self.states[row] = replace(state, labels=row_labels, source=source, selection=selection)
        self._signatures = signatures

    def _validate_labels(self, labels: Sequence[str]) -> tuple[str, ...]:
        cell = LABEL_SEPARATOR.join(labels)
        if self.screening:
            if decision := parse_decision(cell, "labels"):
                return (decision,)
            raise InputError("labels is empty. Pass include, exclude or unsure.")
        if not labels:
            return ()
        if self.config.data.task == "single_label" and len(labels) > 1:
            raise InputError(f"labels has {len(labels)} classes, but data.task is single_label. Keep one.")
        parsed_labels = parse_label_cells([cell], self.taxonomy, self.config.data.task, locations=["labels"])
        if not parsed_labels.labeled_count:
            raise InputError(f"{cell!r} (labels) is not in the taxonomy. Choose another class.")
        return tuple(self.get_class_spellings(parsed_labels.class_names))

    def _store_answers(self, row_answers: list[tuple[int, Answer]]) -> list[str]:
        with self.store.lock():
            is_current = self._signatures == self._get_signatures()
            self.store.append(answer for _, answer in row_answers)
            if is_current:
                self._signatures[0] = get_file_signature(self.store.log_path)
        for row, answer in row_answers:
            before = self.states[row]
            self._apply_answer(row, answer)
            if self.screening:
                self.screening.add_answer(row, answer)
            self._undo_entries[answer.answer_id] = (row, before, self.states[row])
            self._update_learner(row, before)
            if answer.kind == "retract" and self.corpus["label"].iat[row]:
                self._signatures[0] = None  # `load_changes` restores the source's label
        self.revision += 1
        self.load_changes()
        return [answer.answer_id for _, answer in row_answers]

    def _apply_answer(self, row: int, answer: Answer) -> None:
        state = self.states[row]
        added_selection = get_lasting_selection(answer, state.source == LabelSource.MODEL)
        selection = max(state.selection, added_selection, key=SELECTION_PRECEDENCE.index)
        state = replace(state, selection=selection, is_skipped=answer.kind in ("skip", "unsure"), note=answer.note)
        state = replace(state, is_checked=answer.kind == "label" and answer.selection == "correction")
        is_unsure = self.screening is not None and answer.labels == (UNSURE,)
        if answer.kind == "retract" or is_unsure:
            state = replace(state, labels=None, source=LabelSource.NONE, is_unsure=is_unsure)
        elif answer.kind == "label":
            state = replace(state, labels=answer.labels, source=get_label_source(answer, selection), is_unsure=False)
            self.answer_order[row] = None
        self.states[row] = state

    def _update_learner(self, row: int, before: DocumentState) -> None:
        labels = self.states[row].training_labels
        if labels == before.training_labels:
            return
        if labels is None:
            self.learner.remove_label(row)
        else:
            self.learner.set_label(row, labels)
        # Without its last document of several classes, the task is single-label again.
        if len(before.training_labels or ()) > 1 and self.config.data.task == "auto":
            self.replace_learner(self.learner, self.taxonomy)
