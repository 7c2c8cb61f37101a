"""One answer of the user about one document."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, get_args

import pandas as pd

from taxograph.corpus.label_matrix import LABEL_SEPARATOR, NO_CLASS_CELL

type AnswerKind = Literal["label", "unsure", "skip", "retract"]
type Selection = Literal["random", "model", "correction", "manual"]

ANSWER_KINDS: tuple[AnswerKind, ...] = get_args(AnswerKind.__value__)
SELECTIONS: tuple[Selection, ...] = get_args(Selection.__value__)
# Hashes and ids start with a letter, so that a spreadsheet application never converts one to a number.
EMPTY_FIELD_HASH = "h0"
HASH_BYTE_COUNT = 6
# The `source` of a prediction that the user accepted without reading the document.
SUGGESTION_SOURCE = "suggestion"
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S.%fZ"


def get_current_time() -> str:
    """Return the UTC time in ISO 8601, in a fixed width so that strings sort chronologically."""
    return datetime.now(UTC).strftime(TIME_FORMAT)


def make_answer_id(*key_parts: str) -> str:
    """Return an id that `key_parts` determine, or a random id if there are none."""
    key = "\x1f".join(key_parts) if key_parts else secrets.token_hex()
    return "a" + hashlib.blake2b(key.encode(), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Answer:
    """An entry of the label store.

    Attributes
    ----------
    document_id : str
        The document's id at the time of the answer.
    content_hash : str
        The result of `compute_content_hash` at that time.
    kind : {"label", "unsure", "skip", "retract"}
        "retract" undoes the document's earlier answers, so the source's label applies again.
        "unsure" and "skip" change no label.
    labels : tuple of str
        The class names. With the kind "label", an empty tuple means that the document fits no class.
    selection : {"random", "model", "correction", "manual"}
        How the document was selected. A document with any "model" answer is always in the train partition.
    source : str
        The interface that received the answer, such as "sheet", "review" or "web".
    note : str
        Free text, which is never copied to the labels sheet.
    time : str
        The result of `get_current_time`.
    answer_id : str
        Unique in a store.
    """

    document_id: str
    content_hash: str
    kind: AnswerKind = "label"
    labels: tuple[str, ...] = ()
    selection: Selection = "manual"
    source: str = "python"
    note: str = ""
    time: str = field(default_factory=get_current_time)
    answer_id: str = field(default_factory=make_answer_id)

    def __post_init__(self) -> None:
        if self.kind not in ANSWER_KINDS:
            raise ValueError(f"kind={self.kind!r} is not one of {ANSWER_KINDS}.")
        if self.selection not in SELECTIONS:
            raise ValueError(f"selection={self.selection!r} is not one of {SELECTIONS}.")
        if not isinstance(self.labels, tuple) or not all(name.strip() for name in self.labels):
            raise ValueError(f"labels={self.labels!r} is not a tuple of non-empty class names.")

    @property
    def is_suggestion(self) -> bool:
        """Whether this is a prediction that the user accepted without reading the document."""
        return self.kind == "label" and self.source == SUGGESTION_SOURCE

    @property
    def label_cell(self) -> str:
        """The label as a sheet shows it. It is empty unless `kind` is "label"."""
        if self.kind != "label":
            return ""
        return LABEL_SEPARATOR.join(self.labels) or NO_CLASS_CELL


def parse_answer_labels(cell: str) -> tuple[str, ...]:
    """Return the `labels` of the answer whose `label_cell` is `cell`."""
    if cell == NO_CLASS_CELL:
        return ()
    return tuple(name for name in cell.split(LABEL_SEPARATOR) if name.strip())


def hash_field(value: str) -> str:
    """Hash a title or a text, ignoring letter case and whitespace."""
    key = "".join(value.casefold().split())
    if not key:
        return EMPTY_FIELD_HASH
    return "h" + hashlib.blake2b(key.encode(), digest_size=HASH_BYTE_COUNT).hexdigest()


def compute_content_hash(title: str, text: str) -> str:
    """Return "TITLE_HASH-TEXT_HASH". Each part identifies the document after the other field was edited."""
    return f"{hash_field(title)}-{hash_field(text)}"


def make_answer(
    corpus: pd.DataFrame,
    row_index: int,
    labels: Iterable[str] = (),
    *,
    kind: AnswerKind = "label",
    selection: Selection = "manual",
    source: str = "python",
    note: str = "",
) -> Answer:
    """Create an answer, with the current time, about the document at the position `row_index` of `corpus`.

    The other parameters are the attributes of `Answer`. A string as `labels` is one class name.
    """
    document = corpus.iloc[row_index]
    content_hash = compute_content_hash(document["title"], document["text"])
    class_names = (labels,) if isinstance(labels, str) else tuple(map(str, labels))
    return Answer(str(document["id"]), content_hash, kind, class_names, selection, source, note)
