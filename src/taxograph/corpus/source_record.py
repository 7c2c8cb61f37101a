"""The original record of a document, as the `source_record` column stores it."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ValidationError


class SourceRecord(BaseModel):
    """One parsed cell of the `source_record` column, which `corpus.schema` specifies.

    Attributes
    ----------
    format : str
    fields : list of (str, str)
        The names and undecoded values, in the original order.
    type, key : str
        The entry type and the citation key of a BibTeX record.
    """

    format: str = "table"
    fields: list[tuple[str, str]] = []
    type: str = ""
    key: str = ""

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Self:
        """Parse the record of a corpus row. A missing or malformed cell gives a record without fields."""
        try:
            return cls.model_validate_json(document.get("source_record") or "{}")
        except ValidationError:
            return cls()
