"""Finding the document that an answer or a sheet row refers to, after ids or contents have changed."""

import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from difflib import SequenceMatcher

import pandas as pd

from taxograph.corpus.deduplication.fields import get_former_ids
from taxograph.corpus.label_store.answer import EMPTY_FIELD_HASH, compute_content_hash, hash_field
from taxograph.corpus.readers.ids import CONTENT_ID_PATTERN
from taxograph.corpus.schema import get_list_column
from taxograph.utils.arxiv_ids import parse_arxiv_id

type DocumentKey = tuple[str, str]  # (document id, content hash)

# A sheet shows this many characters of the text of a document without a title.
EXCERPT_LENGTH = 160
# The similarity above which a sheet's title is an earlier version of the title that its id has now.
MIN_TITLE_SIMILARITY = 0.7
_NUMBER_PATTERN = re.compile(r"[0-9]+([.,][0-9]+)?")


def normalize_id(document_id: str) -> str:
    """Return a key that ignores an arXiv id's prefix and version, and a number's leading and trailing zeros."""
    bare_id = parse_arxiv_id(document_id) or document_id
    if _NUMBER_PATTERN.fullmatch(bare_id):
        digits = format(Decimal(bare_id.replace(",", ".")), "f")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return bare_id


class DocumentIndex:
    """Lookup of the documents of a corpus table by id, former id, content hash and title.

    Attributes
    ----------
    content_hashes : dict of str to str
        The result of `compute_content_hash`, by document id.
    """

    def __init__(self, corpus: pd.DataFrame) -> None:
        self.content_hashes: dict[str, str] = {}
        self._titles: dict[str, str] = {}
        self._ids_by_key: dict[tuple[str, str], list[str]] = defaultdict(list)
        columns = [corpus[name].tolist() for name in ("id", "title", "text")]
        for document_id, title, text, identifiers in zip(*columns, get_list_column(corpus, "identifiers"), strict=True):
            content_hash = compute_content_hash(title, text)
            self.content_hashes[document_id] = content_hash
            self._titles[document_id] = title or text[:EXCERPT_LENGTH]
            title_hash, _, text_hash = content_hash.partition("-")
            keys = {
                ("id", normalize_id(document_id)),
                ("content", content_hash),
                ("title", title_hash if title else hash_field(self._titles[document_id])),
                ("text", text_hash),
                *(("former_id", normalize_id(former_id)) for former_id in get_former_ids(identifiers)),
            }
            for key in keys:
                self._ids_by_key[key].append(document_id)

    def match_keys(self, keys: Iterable[DocumentKey]) -> dict[DocumentKey, str]:
        """Return the current document id of each of `keys`. A key without exactly one match is omitted."""
        matches = {key: self._find_by_content_hash(*key) for key in set(keys)}
        document_ids = {key: candidates[0] for key, candidates in matches.items() if len(candidates) == 1}
        is_renumbered = any(
            old_id != document_id and old_id in self.content_hashes for (old_id, _), document_id in document_ids.items()
        )
        if is_renumbered:
            return document_ids
        # An edited text without a title has only its id left, which is reliable while no id has been reassigned.
        for old_id, content_hash in matches.keys() - document_ids.keys():
            candidates = self._find_by_id(old_id)
            if len(candidates) == 1 and content_hash.startswith(f"{EMPTY_FIELD_HASH}-"):
                document_ids[old_id, content_hash] = candidates[0]
        return document_ids

    def find_by_id_and_title(self, sheet_id: str, title: str) -> list[str]:
        """Return the sorted ids of the documents that match a row without a content hash. `title` may be empty."""
        id_matches = self._find_by_id(sheet_id)
        merged_matches = self._get_ids("former_id", normalize_id(sheet_id))
        if not title:
            return id_matches or merged_matches
        title_matches = self._get_ids("title", hash_field(title))
        confirmed_matches = [document_id for document_id in id_matches if document_id in title_matches]
        if confirmed_matches or title_matches:
            return confirmed_matches or title_matches
        edited_matches = [document_id for document_id in id_matches if self._has_similar_title(document_id, title)]
        return edited_matches or merged_matches

    def has_id(self, sheet_id: str) -> bool:
        """Return whether a document has the id `sheet_id`, in any notation."""
        return bool(self._find_by_id(sheet_id))

    def _find_by_content_hash(self, old_id: str, content_hash: str) -> list[str]:
        if self.content_hashes.get(old_id) == content_hash:
            return [old_id]
        title_hash, _, text_hash = content_hash.partition("-")
        id_matches = self._find_by_id(old_id)
        merged_matches = self._get_ids("former_id", normalize_id(old_id))
        if content_matches := self._get_ids("content", content_hash):
            confirmed_matches = [item for item in id_matches + merged_matches if item in content_matches]
            # Documents with one text are interchangeable. Those that share only a title, such as "Editorial", are not.
            return confirmed_matches[:1] or (content_matches if text_hash == EMPTY_FIELD_HASH else content_matches[:1])
        field_matches = sorted({*self._get_ids("title", title_hash), *self._get_ids("text", text_hash)})
        if edited_matches := [document_id for document_id in id_matches if document_id in field_matches]:
            return edited_matches
        # If a stable id has disappeared, its document was deleted, and one with the same title is another document.
        is_id_unstable = bool(id_matches or CONTENT_ID_PATTERN.fullmatch(old_id))
        return merged_matches or (field_matches if is_id_unstable else [])

    def _find_by_id(self, sheet_id: str) -> list[str]:
        return [sheet_id] if sheet_id in self.content_hashes else self._get_ids("id", normalize_id(sheet_id))

    def _get_ids(self, field_name: str, value: str) -> list[str]:
        if field_name in ("title", "text") and value == EMPTY_FIELD_HASH:
            return []
        return sorted(self._ids_by_key.get((field_name, value), []))

    def _has_similar_title(self, document_id: str, title: str) -> bool:
        matcher = SequenceMatcher(None, self._titles[document_id].casefold(), title.casefold(), autojunk=False)
        return matcher.ratio() >= MIN_TITLE_SIMILARITY
