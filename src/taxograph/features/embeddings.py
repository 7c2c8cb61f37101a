"""The sentence embeddings of a corpus."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from taxograph.corpus.schema import join_title_and_text
from taxograph.features.encoder import Encoder


@dataclass(frozen=True)
class Embeddings:
    """L2-normalized embeddings of the documents of a corpus and of their titles.

    Attributes
    ----------
    documents : ndarray of shape (document_count, dimension)
        Embeddings of title and text together.
    titles : ndarray of shape (document_count, dimension)
        Embeddings of the titles. The row of a document without a title is zero.
    encoder : Encoder
        Encoder that computed them.
    """

    documents: np.ndarray
    titles: np.ndarray
    encoder: Encoder

    @classmethod
    def build(cls, corpus: pd.DataFrame, encoder: Encoder) -> Self:
        """Embed the documents and titles of `corpus` with `encoder`."""
        titles = [" ".join(title.split()) for title in corpus["title"]]
        titled_rows = [row for row, title in enumerate(titles) if title]
        vectors = encoder.encode(join_title_and_text(corpus) + [titles[row] for row in titled_rows])
        document_vectors = vectors[: len(corpus)].copy()
        title_vectors = np.zeros_like(document_vectors)
        title_vectors[titled_rows] = vectors[len(corpus) :]
        return cls(document_vectors, title_vectors, encoder)

    def to_state(self) -> dict[str, Any]:
        """Return the serializable state."""
        return {"documents": self.documents, "titles": self.titles, "encoder": self.encoder.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore embeddings from the result of `to_state`."""
        return cls(state["documents"], state["titles"], Encoder.from_state(state["encoder"]))
