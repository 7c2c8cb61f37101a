"""The features of the stacking model, other than label propagation, and the priors on their weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from taxograph.models.fusion.ensemble_weights import WeightPrior
from taxograph.models.fusion.literal_matches import MATCH_FEATURE_NAMES, MatchFeatures
from taxograph.models.fusion.term_evidence import TermEvidence

# The prior on each graph weight, and on every weight that is not listed below.
DEFAULT_PRIOR = WeightPrior(0, 0.2)
MATCH_PRIOR = WeightPrior(0, 0.5, class_std=0.7)
SINGLE_LABEL_PRIORS = {
    "intercept": WeightPrior(0, 0.01, class_std=0.2, is_signed=True),
    "term evidence": WeightPrior(0, 0.5),
}
MULTI_LABEL_PRIORS = {
    "log score": WeightPrior(0, 1),
    "log prior": WeightPrior(0, 0.5, is_signed=True),
    "steep log score": WeightPrior(0, 1),
    "gap to best score": WeightPrior(0, 2),
    "log co-occurrence": WeightPrior(0, 1),
    "term evidence": WeightPrior(0, 3, class_std=0.5),
    "log term evidence": WeightPrior(0, 2),
}
# Without labels, the ridge score at which a class has a probability of one half.
PRIOR_DECISION_SCORE = 0.4
# Added to a class's document count in the denominator of its co-occurrence rates.
CO_OCCURRENCE_SMOOTHING = 2


@dataclass(frozen=True)
class LabelStatistics:
    """The statistics of the training labels that features use.

    Attributes
    ----------
    co_occurrence : csr_array of shape (class_count, class_count) or None
        The smoothed fraction of the documents of the row's class that also have the column's class. The diagonal is 0.
        None for single-label data.
    term_evidence : TermEvidence or None
        None without the `words` view.
    """

    co_occurrence: sp.csr_array | None
    term_evidence: TermEvidence | None

    @classmethod
    def fit(cls, targets: sp.csr_array, term_vectors: sp.csr_array | None, is_multi_label: bool) -> Self:
        """Fit to the `targets` and the `words` view of the labeled documents. See `TermEvidence.fit`."""
        term_evidence = None if term_vectors is None else TermEvidence.fit(term_vectors, targets)
        if not is_multi_label:
            return cls(None, term_evidence)
        pair_counts = targets.T @ targets
        class_sizes = pair_counts.diagonal()
        rates = sp.diags_array(1 / (class_sizes + CO_OCCURRENCE_SMOOTHING)) @ (
            pair_counts - sp.diags_array(class_sizes)
        )
        return cls(sp.csr_array(rates), term_evidence)

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        term_evidence = self.term_evidence.to_state() if self.term_evidence else None
        return {"co_occurrence": self.co_occurrence, "term_evidence": term_evidence}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        term_evidence = TermEvidence.from_state(state["term_evidence"]) if state["term_evidence"] else None
        return cls(state["co_occurrence"], term_evidence)


@dataclass(frozen=True)
class StackingFeatures:
    """Computes named features, each with one value per document and class.

    Attributes
    ----------
    class_log_prior : ndarray of shape (class_count,)
        The logarithm of the smoothed class frequencies among the labels.
    statistics : LabelStatistics or None
        None for a model that was saved in format 3 or earlier, which has only the first three features.
    log_score_offset, steep_log_score_offset : float
        Added to a clipped score before the logarithm.
    """

    class_log_prior: np.ndarray
    statistics: LabelStatistics | None
    log_score_offset: float = 0.05
    steep_log_score_offset: float = 0.01

    def iter_features(
        self, scores: np.ndarray, matches: MatchFeatures, term_vectors: sp.csr_array | None
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the name of each feature, and values that broadcast to the shape of `scores`.

        Parameters
        ----------
        scores : ndarray of shape (document_count, class_count)
            The ridge scores.
        matches : MatchFeatures
            The literal matches in the same documents, if any.
        term_vectors : csr_array of shape (document_count, term_count) or None
            Their `words` view.
        """
        clipped_scores = scores.clip(min=0)
        yield "score", scores
        # A ridge score approximates a probability, so near 0 its logarithm is closer to a logit than the score is.
        yield "log score", np.log(clipped_scores + self.log_score_offset)
        yield "log prior", self.class_log_prior
        for name, values in matches.items():
            yield name, values.toarray()
        if self.statistics is None:
            return
        yield "intercept", np.ones(1)
        if self.statistics.co_occurrence is not None:
            yield "steep log score", np.log(clipped_scores + self.steep_log_score_offset)
            yield "gap to best score", scores - scores.max(axis=1, keepdims=True)
            co_occurrence = clipped_scores @ self.statistics.co_occurrence
            yield "log co-occurrence", np.log(co_occurrence + self.steep_log_score_offset)
        if self.statistics.term_evidence is not None:
            evidence = self.statistics.term_evidence.compute_scores(term_vectors)
            yield "term evidence", evidence
            yield "log term evidence", np.log(evidence + self.log_score_offset)

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {
            "class_log_prior": self.class_log_prior,
            "statistics": self.statistics.to_state() if self.statistics else None,
            "log_score_offset": self.log_score_offset,
            "steep_log_score_offset": self.steep_log_score_offset,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        statistics = LabelStatistics.from_state(state["statistics"]) if state["statistics"] else None
        return cls(state["class_log_prior"], statistics, state["log_score_offset"], state["steep_log_score_offset"])


def get_weight_prior(feature_name: str, inverse_temperature: float, is_multi_label: bool) -> WeightPrior:
    """Return the prior on the weight of a feature or graph. `inverse_temperature` converts ridge scores to logits."""
    if feature_name == "score":
        return WeightPrior(inverse_temperature, inverse_temperature / 2, class_std=float(is_multi_label))
    if feature_name == "intercept" and is_multi_label:
        return WeightPrior(-PRIOR_DECISION_SCORE * inverse_temperature, inverse_temperature / 2, 0.5, is_signed=True)
    if feature_name in MATCH_FEATURE_NAMES:
        return MATCH_PRIOR
    priors = MULTI_LABEL_PRIORS if is_multi_label else SINGLE_LABEL_PRIORS
    return priors.get(feature_name, DEFAULT_PRIOR)
