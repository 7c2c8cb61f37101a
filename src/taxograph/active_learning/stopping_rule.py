"""The hypergeometric stopping rule of Callaghan and Müller-Hansen (2020).

The null hypothesis is that recall is below the target. Each suffix of the reading order is treated as a random sample
of the records that were unread at its start, which is conservative if the ranking is at least as good as chance.
The p-value is the smallest probability, over the suffixes, of finding so few includes under the null hypothesis.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
lazy from scipy.stats import hypergeom


@dataclass(frozen=True)
class ReadingHistory:
    """The part of a review's state that the stopping rule depends on.

    Attributes
    ----------
    hits : ndarray of bool, shape (read_count,)
        For each record that was read in ranked or random order: whether it is an include or unsure.
    include_count : int
        All includes, also those outside `hits`, such as the priors. Unsure records do not count.
    unread_count : int
        The records without a decision, except the skipped ones.
    skipped_count : int
        The records that were presented and have no decision. Each is assumed to be a missed include.
    manual_positions : tuple of int
        For each decision on a record that the user selected, the length of `hits` at that time, in ascending order.
        Such a record was in the population of every sample that started earlier.
    """

    hits: np.ndarray
    include_count: int
    unread_count: int
    skipped_count: int = 0
    manual_positions: tuple[int, ...] = ()

    def append_excludes(self, count: int) -> Self:
        """Return the history after `count` more records have been read and excluded."""
        return replace(self, hits=np.append(self.hits, np.zeros(count, bool)), unread_count=self.unread_count - count)


@dataclass(frozen=True)
class StoppingStatus:
    """The result of the stopping rule.

    Attributes
    ----------
    recall_target, confidence : float
    p_value : float
        For the null hypothesis that recall is below `recall_target`.
    can_stop : bool
        Whether `p_value` is below 1 - `confidence`.
    recall_bound : float
        The highest recall, in steps of 0.01, that holds with `confidence`.
    excludes_to_stop : int
        The number of further consecutive excludes after which `can_stop` becomes True, or no record is unread.
    skipped_count : int
        The presented records without a decision, which the rule counts as missed includes.
    """

    recall_target: float
    confidence: float
    p_value: float
    can_stop: bool
    recall_bound: float
    excludes_to_stop: int
    skipped_count: int

    def format_message(self) -> str:
        """Return the status as one or two sentences."""
        confidence = f"with {100 * self.confidence:g}% confidence"
        target = f"{100 * self.recall_target:g}%"
        if self.can_stop:
            return f"You can stop: recall is at least {target} {confidence} (p = {self.p_value:.3f})."
        next_step = f"It is reached after {self.excludes_to_stop:,} more excludes in a row."
        if self.skipped_count:
            next_step = f"Skipped records count as missed includes until they have a decision: {self.skipped_count:,}."
        return (
            f"Keep reading: recall is at least {self.recall_bound:.0%} {confidence}, and the target is {target} "
            f"(p = {self.p_value:.3f}). {next_step}"
        )


def compute_p_value(history: ReadingHistory, recall_target: float) -> float:
    """Return the p-value of the null hypothesis that recall is below `recall_target`."""
    # The smallest number of unread includes under the null hypothesis. Rounding removes the error of the division.
    missed_count = math.floor(round(history.include_count / recall_target, 9)) + 1 - history.include_count
    missed_count -= history.skipped_count
    if missed_count <= 0:
        return 1.0
    if missed_count > history.unread_count:
        return 0.0
    # Of the suffixes with the same hits and manual decisions, the longest has the smallest probability.
    hit_positions = np.flatnonzero(history.hits)
    manual_positions = np.array(history.manual_positions, dtype=int)
    starts = np.union1d(np.append(hit_positions + 1, 0), manual_positions)
    sample_sizes = len(history.hits) - starts
    hit_counts = len(hit_positions) - np.searchsorted(hit_positions, starts)
    manual_counts = len(manual_positions) - np.searchsorted(manual_positions, starts, side="right")
    population_sizes = history.unread_count + sample_sizes + manual_counts
    return float(hypergeom.cdf(hit_counts, population_sizes, hit_counts + missed_count, sample_sizes).min())


def evaluate_stopping_rule(history: ReadingHistory, recall_target: float, confidence: float) -> StoppingStatus:
    """Test `history` against `recall_target` at the level 1 - `confidence`, and measure the distance to the stop."""
    p_value = compute_p_value(history, recall_target)
    percentages = range(1, 101)
    bound = bisect_left(percentages, True, key=lambda value: compute_p_value(history, value / 100) >= 1 - confidence)
    return StoppingStatus(
        recall_target=recall_target,
        confidence=confidence,
        p_value=p_value,
        can_stop=p_value < 1 - confidence,
        recall_bound=bound / 100,
        excludes_to_stop=count_excludes_to_stop(history, recall_target, confidence),
        skipped_count=history.skipped_count,
    )


def count_excludes_to_stop(history: ReadingHistory, recall_target: float, confidence: float) -> int:
    """Return the number of further consecutive excludes that make the test significant, at most `unread_count`."""

    def is_significant(count: int) -> bool:
        return compute_p_value(history.append_excludes(count), recall_target) < 1 - confidence

    return bisect_left(range(history.unread_count), True, key=is_significant)


def find_stop_index(
    hits: np.ndarray, prior_include_count: int, pool_size: int, recall_target: float, confidence: float
) -> int | None:
    """Return the length of the shortest prefix of `hits` for which the test is significant, or None.

    Parameters
    ----------
    hits : ndarray of bool, shape (read_count,)
        The includes, in reading order after the priors.
    prior_include_count : int
    pool_size : int
        The number of records other than the priors.
    recall_target, confidence : float
    """
    # The p-value decreases along a run of excludes, so only the end of each run has to be tested.
    run_starts = [0, *(np.flatnonzero(hits) + 1).tolist()]
    run_ends = [*np.flatnonzero(hits).tolist(), len(hits)]
    for found_count, (start, end) in enumerate(zip(run_starts, run_ends, strict=True)):
        history = ReadingHistory(hits[:start], prior_include_count + found_count, pool_size - start)
        if compute_p_value(history.append_excludes(end - start), recall_target) < 1 - confidence:
            return start + count_excludes_to_stop(history, recall_target, confidence)
    return None
