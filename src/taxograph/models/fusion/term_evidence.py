"""The evidence of a document's single most indicative term for each class.

One of several labels often depends on one term, which has a small weight in the document's normalized TF-IDF vector.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

# Added to a term's document count, so that a rare term has less evidence.
SMOOTHING = 10
MIN_EVIDENCE = 0.05
MIN_POSITIVE_COUNT = 2


@dataclass(frozen=True)
class TermEvidence:
    """Scores a class by a p-norm, which approximates the maximum, of the evidence of a document's terms.

    Attributes
    ----------
    evidence : csr_array of shape (term_count, class_count)
        The smoothed (P(class | term) - P(class)) / (1 - P(class)), where it exceeds `MIN_EVIDENCE`.
    norm_order : int
        The p of the norm.
    """

    evidence: sp.csr_array
    norm_order: int = 8

    @classmethod
    def fit(cls, term_vectors: sp.csr_array, targets: sp.csr_array) -> Self:
        """Count the terms per class.

        Parameters
        ----------
        term_vectors : csr_array of shape (labeled_count, term_count)
            Positive where the document has the term.
        targets : csr_array of shape (labeled_count, class_count)
            1 where the document has the class.
        """
        has_term = term_vectors.sign()
        counts = sp.coo_array(has_term.T @ targets)
        document_counts = has_term.sum(axis=0)[counts.row]
        class_priors = (targets.sum(axis=0) / (targets.shape[0] + 1))[counts.col]
        values = (counts.data - document_counts * class_priors) / (document_counts + SMOOTHING) / (1 - class_priors)
        is_informative = (values > MIN_EVIDENCE) & (counts.data >= MIN_POSITIVE_COUNT)
        coordinates = (counts.row[is_informative], counts.col[is_informative])
        return cls(sp.csr_array((values[is_informative], coordinates), shape=counts.shape, dtype=np.float32))

    def compute_scores(self, term_vectors: sp.csr_array) -> np.ndarray:
        """Return the scores of documents, of shape (document_count, class_count)."""
        power_sums = term_vectors.sign() @ self.evidence.power(self.norm_order)
        return power_sums.toarray() ** (1 / self.norm_order)

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {"evidence": self.evidence, "norm_order": self.norm_order}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(state["evidence"], state["norm_order"])
