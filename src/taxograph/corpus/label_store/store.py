"""An append-only log of answers, as one JSON object per line."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from filelock import FileLock

from taxograph.corpus.label_store.answer import Answer
from taxograph.corpus.label_store.matching import DocumentIndex
from taxograph.serialization.durability import flush_directory
from taxograph.utils.exceptions import InputError

LOG_NAME = "answers.jsonl"
LOCK_NAME = ".lock"
REVIEW_WORKBOOK_NAME = "review.xlsx"
# Terminates a line whose writer was killed, which distinguishes it from a line that was damaged later.
INTERRUPTED_MARKER = b" #interrupted"


class LabelStore:
    """The answers of one collection. Any number of threads and processes may read and append concurrently.

    Parameters
    ----------
    directory : str or Path
        It is created by the first `append`. `open_label_store` finds the directory for a labels sheet.
    """

    def __init__(self, directory: str | Path) -> None:
        self.directory = Path(directory)
        self.log_path = self.directory / LOG_NAME
        self.workbook_path = self.directory / REVIEW_WORKBOOK_NAME
        self._file_lock = FileLock(self.directory / LOCK_NAME)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude other writers. The lock is reentrant, and the operating system releases it if the process dies."""
        self.directory.mkdir(parents=True, exist_ok=True)
        with self._file_lock:
            yield

    def append(self, answers: Iterable[Answer]) -> None:
        """Add `answers`, and return once they are on the storage device. The cost is independent of the log's size."""
        content = "".join(json.dumps(vars(answer)) + "\n" for answer in answers).encode()
        if not content:
            return
        with self.lock(), self.log_path.open("a+b") as file:
            if file.seek(0, os.SEEK_END) == 0:
                flush_directory(self.directory)
                flush_directory(self.directory.parent)
            else:
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    content = INTERRUPTED_MARKER + b"\n" + content
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def read_answers(self) -> list[Answer]:
        """Return every answer, in the order of appending. Raises InputError if a line is damaged."""
        if not self.log_path.is_file():
            return []
        lines = self.log_path.read_bytes().split(b"\n")
        answers = []
        for line_number, line in enumerate(lines, 1):
            try:
                fields = json.loads(line.partition(INTERRUPTED_MARKER)[0] if _is_interrupted(line) else line)
                answers.append(Answer(**fields | {"labels": tuple(fields["labels"])}))
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                if line.strip() and line_number < len(lines) and not _is_interrupted(line):
                    raise InputError(
                        f"{self.log_path}, line {line_number} is damaged ({error}). Correct or remove the line."
                    ) from None
        return answers

    def get_current_answers(self, corpus: pd.DataFrame | None = None) -> dict[str, Answer]:
        """Return the latest answer of any kind, by document id.

        Parameters
        ----------
        corpus : DataFrame, optional
            If given, the keys are the ids in `corpus`: each answer follows its document, and answers about
            absent documents are omitted. By default, the keys are the stored ids.
        """
        answers = self.read_answers()
        if corpus is None:
            return {answer.document_id: answer for answer in answers}
        keys = [(answer.document_id, answer.content_hash) for answer in answers]
        document_ids = DocumentIndex(corpus).match_keys(keys)
        return {document_ids[key]: answer for key, answer in zip(keys, answers, strict=True) if key in document_ids}


def _is_interrupted(line: bytes) -> bool:
    return line.endswith(INTERRUPTED_MARKER)
