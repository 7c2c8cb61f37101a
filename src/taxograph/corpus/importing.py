"""Import of several files into one corpus file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from taxograph.corpus.corpus_file import open_corpus_file
from taxograph.corpus.deduplication.index import find_duplicate_groups
from taxograph.corpus.merge import MergedRecord, MergeResult, merge_corpora
from taxograph.corpus.readers import read_corpus_with_report
from taxograph.corpus.readers.column_mapping import ColumnOverrides
from taxograph.corpus.readers.report import ReadReport
from taxograph.utils.exceptions import InputError


@dataclass(frozen=True)
class FileImport:
    """The import of one input file.

    Attributes
    ----------
    path : str
    record_count : int
        Number of records read.
    empty_count : int
        Number of records with neither title nor text.
    read_report : ReadReport
    merge_result : MergeResult
    """

    path: str
    record_count: int
    empty_count: int
    read_report: ReadReport
    merge_result: MergeResult


@dataclass(frozen=True)
class ImportResult:
    """The result of `import_files`.

    Attributes
    ----------
    corpus : DataFrame
        The corpus table of the output file.
    previous_count : int
        Number of documents that the output file had before.
    file_imports : list of FileImport
    remaining_duplicate_count : int
        Number of added documents that duplicate another added document, and were retained.
    """

    corpus: pd.DataFrame
    previous_count: int
    file_imports: list[FileImport]
    remaining_duplicate_count: int

    def build_merge_table(self) -> pd.DataFrame:
        """Return one row per merged record, with its `file` and the fields of `MergedRecord`."""
        rows = [
            (file_import.path, *record)
            for file_import in self.file_imports
            for record in file_import.merge_result.merged_records
        ]
        return pd.DataFrame(rows, columns=["file", *MergedRecord._fields])


def import_files(
    input_paths: Sequence[str], output_path: Path, columns: ColumnOverrides = None, *, deduplicate: bool = False
) -> ImportResult:
    """Merge files into the corpus file `output_path`. Concurrent calls are serialized, and a failure changes nothing.

    Parameters
    ----------
    input_paths : sequence of str
        Files or directories, in any readable format.
    output_path : Path
        A table file to create or extend. In its existing rows, only blank cells and `identifiers` change.
    columns : mapping of str to str, optional
        Maps a corpus column to its name in the inputs, or to "" to ignore it.
    deduplicate : bool, default False
        Whether to merge the duplicates within each input too.

    Returns
    -------
    ImportResult
    """
    inputs = [(input_path, *read_corpus_with_report(input_path, columns)) for input_path in input_paths]
    file_imports = []
    with open_corpus_file(output_path) as corpus_file:
        corpus = corpus_file.corpus
        previous_count = len(corpus)
        for input_path, incoming, read_report in inputs:
            corpus, merge_result = merge_corpora(
                corpus, incoming, input_path, protected_row_count=previous_count, deduplicate=deduplicate
            )
            is_empty = (incoming["title"] == "") & (incoming["text"] == "")
            file_imports.append(FileImport(input_path, len(incoming), int(is_empty.sum()), read_report, merge_result))
        if corpus.empty:
            raise InputError(f"There are no documents in {', '.join(input_paths)}, so {output_path} is not written.")
        corpus_file.write(corpus)
    duplicate_groups = [] if deduplicate else find_duplicate_groups(corpus.iloc[previous_count:])
    return ImportResult(corpus, previous_count, file_imports, sum(len(group) - 1 for group in duplicate_groups))
