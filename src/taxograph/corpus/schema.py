"""The columns of the corpus table, which every reader returns, and the hashes of its rows.

`id`, `title`, `text` and `label` are required string columns; an empty `label` marks an unlabeled
document. `split`, `date`, `LIST_COLUMNS` and `REFERENCE_COLUMNS` are present only if the source has them.

No reference column is a feature or enters a content hash:

- `doi`: lowercase, without a resolver prefix.
- `identifiers`: a list of "scheme:value", with the schemes doi, pmid, pmcid, arxiv, isbn, wos, scopus, and id
  (an id that the record had before a merge).
- `url`, `venue`: text.
- `source_record`: JSON text, ``{"format": ..., "fields": [[name, value], ...]}``, in the original order and with
  repeated fields. The format is ris, bibtex, medline, wos, endnote, endnote_xml, refworks or table. Values are
  undecoded, and a continuation line follows a newline. RIS fields include TY and omit ER. BibTeX adds "type" and
  "key"; its values have no outer delimiters, and `@string` macros and `#` are expanded.
"""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd

from taxograph.utils.filesystem import write_atomically

REQUIRED_COLUMNS = ("id", "title", "text", "label")
LIST_COLUMNS = ("authors", "categories", "keywords")  # the list-valued features
REFERENCE_COLUMNS = ("doi", "identifiers", "url", "venue", "source_record")
LIST_VALUED_COLUMNS = (*LIST_COLUMNS, "identifiers")
CORPUS_COLUMNS = (*REQUIRED_COLUMNS, "split", "date", *LIST_COLUMNS, *REFERENCE_COLUMNS)

PARTITION_ALIASES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev", "development"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}

LABEL_TAG_PREFIX = "label: "  # marks an exported tag as a given class; readers convert such tags to the label
PREDICTED_TAG_PREFIX = "predicted: "  # marks an exported tag as a prediction; readers drop such tags
ID_NOTE_PREFIX = "Taxograph "  # precedes an `id:` identifier of a merged record in an exported RIS note

_LINK_TEMPLATES = {
    "doi": "https://doi.org/{}",
    "arxiv": "https://arxiv.org/abs/{}",
    "pmid": "https://pubmed.ncbi.nlm.nih.gov/{}/",
}
_HTTP_URL_PATTERN = re.compile(r'https?://[^\s<>"\x00-\x1f]+', re.IGNORECASE)
_ARXIV_ID_PATTERN = re.compile(r"\d\d(0[1-9]|1[0-2])\.\d{4,5}(v\d+)?")

# Part of the content hash: changing a separator changes the canonical order and every cache key.
_UNIT_SEPARATOR = "\x1f"
_RECORD_SEPARATOR = "\x1e"


def join_title_and_text(corpus: pd.DataFrame) -> list[str]:
    """Return "title. text" for each row of `corpus`, omitting an empty field and collapsing whitespace."""
    pairs = zip(corpus["title"].tolist(), corpus["text"].tolist(), strict=True)
    joined_texts = (f"{title}. {text}" if title and text else title or text for title, text in pairs)
    return [" ".join(text.split()) for text in joined_texts]


def find_nonempty_list_columns(corpus: pd.DataFrame) -> list[str]:
    """Return the `LIST_COLUMNS` in which at least one row of `corpus` has a value."""
    return [column for column in LIST_COLUMNS if column in corpus and any(map(len, corpus[column]))]


def get_list_column(corpus: pd.DataFrame, column: str) -> list[list[str]]:
    """Return the values of `column` per row, or an empty list per row if `corpus` lacks the column."""
    if column in corpus:
        return corpus[column].tolist()
    return [[] for _ in range(len(corpus))]


def get_document_links(corpus: pd.DataFrame) -> list[str]:
    """Return an http(s) URL or "" per row of `corpus`: its `url`, else the page of its DOI, arXiv id or PMID."""
    urls, dois = (corpus[name].fillna("") if name in corpus else [""] * len(corpus) for name in ("url", "doi"))
    return list(map(_make_link, corpus["id"], urls, dois, get_list_column(corpus, "identifiers"), strict=True))


def _make_link(document_id: str, url: str, doi: str, identifiers: list[str]) -> str:
    if _HTTP_URL_PATTERN.fullmatch(url):
        return url
    values = {"doi": doi, "arxiv": document_id if _ARXIV_ID_PATTERN.fullmatch(document_id) else ""}
    for identifier in identifiers:
        scheme, _, value = identifier.partition(":")
        values[scheme] = values.get(scheme) or value
    for scheme, template in _LINK_TEMPLATES.items():
        if values.get(scheme):
            return template.format(quote(values[scheme]))
    return ""


def hash_strings(strings: Iterable[str]) -> np.ndarray:
    """Return the 64-bit BLAKE2b hash of each item of `strings`, as a uint64 array."""
    digests = b"".join(hashlib.blake2b(string.encode(), digest_size=8).digest() for string in strings)
    return np.frombuffer(digests, "<u8").copy()


def compute_text_hashes(corpus: pd.DataFrame) -> np.ndarray:
    """Hash each document's title and text, case-folded and with whitespace collapsed.

    Returns
    -------
    ndarray of uint64, shape (document_count,)
        Equal for duplicate documents.
    """
    return hash_strings(text.casefold() for text in join_title_and_text(corpus))


def compute_content_hashes(corpus: pd.DataFrame) -> np.ndarray:
    """Hash each document's model inputs: `title`, `text` and the sorted values of `LIST_COLUMNS`.

    Returns
    -------
    ndarray of uint64, shape (document_count,)
        Independent of `id`, `label` and the row index.
    """
    columns = [corpus["title"].tolist(), corpus["text"].tolist()]
    for column in LIST_COLUMNS:
        columns.append([_UNIT_SEPARATOR.join(sorted(values)) for values in get_list_column(corpus, column)])
    return hash_strings(_RECORD_SEPARATOR.join(row) for row in zip(*columns, strict=True))


def compute_canonical_order(corpus: pd.DataFrame) -> np.ndarray:
    """Return the row indices that sort `corpus` by content hash, with ties broken by the hash of `id`."""
    id_hashes = hash_strings(corpus["id"].tolist())
    return np.lexsort((id_hashes, compute_content_hashes(corpus)))


def sort_by_content_hash(corpus: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of `corpus` in canonical order, with a new range index."""
    return corpus.iloc[compute_canonical_order(corpus)].reset_index(drop=True)


def save_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write `table` to `path` atomically, as Parquet without the index."""
    with write_atomically(path) as temporary_path:
        table.to_parquet(temporary_path, index=False)


def load_table(path: str | Path) -> pd.DataFrame:
    """Read a file written by `save_table`, without validation. For user input, use `corpus.readers`."""
    table = pd.read_parquet(path)
    for column in LIST_VALUED_COLUMNS:
        if column in table:
            table[column] = [list(values) for values in table[column]]
    return table
