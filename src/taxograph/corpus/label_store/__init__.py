"""The append-only store of the user's answers, and its synchronization with the labels sheet."""

from taxograph.corpus.label_store.answer import Answer, AnswerKind, Selection, make_answer
from taxograph.corpus.label_store.location import open_label_store
from taxograph.corpus.label_store.store import LabelStore

__all__ = ["Answer", "AnswerKind", "LabelStore", "Selection", "make_answer", "open_label_store"]
