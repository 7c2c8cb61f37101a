"""A directory of text, PDF, Word and HTML files, with one subdirectory per class."""

import logging
import re
from collections import Counter
from pathlib import Path

import pandas as pd

from taxograph.corpus import limits
from taxograph.corpus.formats.documents import DOCUMENT_READERS
from taxograph.corpus.formats.references import REPAIR_COUNTS_KEY
from taxograph.corpus.formats.text_io import read_text
from taxograph.corpus.schema import PARTITION_ALIASES, hash_strings
from taxograph.utils.exceptions import InputError

logger = logging.getLogger(__name__)

_TEXT_SUFFIX_PATTERN = re.compile(r"(\.(txt|text|md|rst|\d+))?", re.IGNORECASE)
_HIDDEN_PREFIXES = (".", "__MACOSX", "~$")  # "~$" marks the lock file of an open Word document
_MAX_UTF8_BYTES_PER_CHARACTER = 4


def read_directory(directory: Path) -> pd.DataFrame:
    """Read each supported file under a directory as one document.

    Parameters
    ----------
    directory : Path
        The root directory, which is searched recursively.

    Returns
    -------
    DataFrame
        A raw table indexed by relative path, with the columns `id` (the file name), `text` and `label` (the
        parent directory's name). It has a `split` column if the top-level subdirectories are partition names.
    """
    listed_paths = _list_text_files(directory)
    texts_by_path = _read_texts(directory, listed_paths)
    relative_paths = list(texts_by_path)
    texts = list(texts_by_path.values())
    index = pd.Index([path.as_posix() for path in relative_paths], name="file")
    table = pd.DataFrame({"id": _make_document_ids(relative_paths, texts), "text": texts}, index=index)
    parent_components = [path.parts[:-1] for path in relative_paths]
    if _has_partition_layout(parent_components):
        splits = [
            PARTITION_ALIASES.get(components[0].lower(), "") if components else "" for components in parent_components
        ]
        table["split"] = splits
        parent_components = [
            components[1:] if split else components for split, components in zip(splits, parent_components, strict=True)
        ]
    table["label"] = [components[-1] if components else "" for components in parent_components]
    table.attrs[REPAIR_COUNTS_KEY] = {"files without readable text skipped": len(listed_paths) - len(texts)}
    return table


def _has_partition_layout(parent_components: list[tuple[str, ...]]) -> bool:
    """Return whether the top-level directories are partitions. "training" and "testing" can also be classes."""
    top_level_names = {components[0].lower() for components in parent_components if components}
    partitions = {PARTITION_ALIASES.get(name) for name in top_level_names}
    has_subdirectories = any(len(components) > 1 for components in parent_components)
    if None in partitions:
        return has_subdirectories and {"train", "test"} <= top_level_names
    return "train" in top_level_names or (has_subdirectories and "train" in partitions)


def _read_texts(directory: Path, relative_paths: list[Path]) -> dict[Path, str]:
    """Return the text of each file. A PDF, Word or HTML file with no readable text is logged and omitted."""
    texts = {}
    errors = []
    character_count = 0
    for relative_path in relative_paths:
        path = directory / relative_path
        read_document = DOCUMENT_READERS.get(path.suffix.lower(), read_text)
        try:
            text = read_document(path).strip()
        except InputError as error:
            if read_document is read_text or isinstance(error, limits.LimitError):
                raise
            errors.append(error)
            continue
        if len(text) > limits.MAX_CHARACTERS:
            raise limits.make_document_length_error(str(path))
        character_count += len(text)
        limits.check_byte_count(character_count, directory)
        texts[relative_path] = text
    if not texts:
        raise InputError(f"{directory} has no file with readable text. {errors[0]}")
    for skipped_error in errors:
        logger.warning("%s The file is skipped.", skipped_error)
    return texts


def _make_document_ids(paths: list[Path], texts: list[str]) -> list[str]:
    """Return the file names, with a hash of the text appended to duplicate names.

    The relative path is also unique, but it changes when a file moves to another class.
    """
    name_counts = Counter(path.name for path in paths)
    return [
        path.name if name_counts[path.name] == 1 else f"{path.name}~{text_hash:016x}"
        for path, text_hash in zip(paths, hash_strings(texts), strict=True)
    ]


def _list_text_files(directory: Path) -> list[Path]:
    """Return the sorted relative paths of the text files under `directory`, enforcing the input limits."""
    text_paths = []
    skipped_paths = []
    total_bytes = 0
    for path in directory.rglob("*"):
        relative_path = path.relative_to(directory)
        is_hidden = any(component.startswith(_HIDDEN_PREFIXES) for component in relative_path.parts)
        if is_hidden or (path.is_dir() and not path.is_symlink()):
            continue
        is_supported = path.suffix.lower() in DOCUMENT_READERS or _TEXT_SUFFIX_PATTERN.fullmatch(path.suffix)
        if not path.is_file() or not is_supported:
            skipped_paths.append(relative_path)
            continue
        text_paths.append(relative_path)
        limits.check_document_count(len(text_paths), directory)
        if path.suffix.lower() in (".pdf", ".docx"):  # mostly images and fonts; only the extracted text counts
            continue
        file_bytes = path.stat().st_size
        if file_bytes > _MAX_UTF8_BYTES_PER_CHARACTER * limits.MAX_CHARACTERS:
            raise limits.make_document_length_error(str(path))
        total_bytes += file_bytes
        limits.check_byte_count(total_bytes, directory)
    if not text_paths:
        raise InputError(
            f"{directory} has no text files. Add .txt, .md, .pdf, .docx or .html files, in one subdirectory per class."
        )
    if skipped_paths:
        logger.warning(
            f"{directory}: skipped {len(skipped_paths):,} entries that are not text, PDF, .docx or HTML files, "
            f"such as {min(skipped_paths)}."
        )
    return sorted(text_paths)
