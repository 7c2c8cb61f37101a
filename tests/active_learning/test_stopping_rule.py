"""The stopping rule, against buscarpy and against its definition."""

import numpy as np
import pytest
from buscarpy import calculate_h0
from hypothesis import given
from hypothesis import strategies as st

from taxograph.active_learning.stopping_rule import (
    ReadingHistory,
    compute_p_value,
    evaluate_stopping_rule,
    find_stop_index,
)


def draw_hits(seed, size):
    """Return a reading order in which includes become rarer."""
    return np.random.default_rng(seed).random(size) < 0.6 * np.exp(-np.arange(size) / 50)


def make_history(hits, read_count):
    return ReadingHistory(hits[:read_count], int(hits[:read_count].sum()), len(hits) - read_count)


@given(st.integers(0, 1000), st.integers(1, 550), st.sampled_from([0.8, 0.95, 0.99]))
def test_p_value_matches_buscarpy(seed, read_count, recall_target):
    hits = draw_hits(seed, 600)
    expected = calculate_h0(hits[:read_count].astype(int), 600, recall_target)
    assert compute_p_value(make_history(hits, read_count), recall_target) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_stop_index_is_the_first_significant_prefix(seed):
    hits = draw_hits(seed, 400)
    expected = next(count for count in range(1, 400) if calculate_h0(hits[:count].astype(int), 400) < 0.05)
    assert find_stop_index(hits, 0, 400, 0.95, 0.95) == expected
    assert find_stop_index(hits[: expected - 1], 0, 400, 0.95, 0.95) is None


def test_status_measures_the_distance_to_the_stop():
    history = make_history(draw_hits(0, 600), 250)
    status = evaluate_stopping_rule(history, 0.95, 0.95)
    assert not status.can_stop
    assert compute_p_value(history, status.recall_bound) < 0.05 <= compute_p_value(history, status.recall_bound + 0.01)
    assert not evaluate_stopping_rule(history.append_excludes(status.excludes_to_stop - 1), 0.95, 0.95).can_stop
    assert evaluate_stopping_rule(history.append_excludes(status.excludes_to_stop), 0.95, 0.95).can_stop


def test_nothing_read_proves_nothing_and_everything_read_proves_full_recall():
    assert compute_p_value(ReadingHistory(np.zeros(0, bool), 1, 500), 0.95) == 1
    status = evaluate_stopping_rule(ReadingHistory(np.zeros(0, bool), 30, 0), 0.95, 0.95)
    assert (status.can_stop, status.recall_bound) == (True, 1)
