"""Kernel ridge regression on class indicators, with closed-form cross-validation at the cost of one fit."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from taxograph.features.views import Views
from taxograph.models.fusion.kernels import KERNELS, KernelExpansion
from taxograph.models.fusion.training_set import KernelTrainingSet
from taxograph.utils.filesystem import get_cache_directory
from taxograph.utils.progress import track_progress

# A training set with more documents is solved block by block, so that the cost grows linearly.
MAX_BLOCK_SIZE = 12_000
# The step size of block n is n ** -DAMPING_EXPONENT. Undamped steps would overfit the last block.
DAMPING_EXPONENT = 0.25
# Bounds memory: each output column (one class in one fit) needs a coefficient for every term.
MAX_COLUMNS_PER_PASS = 600
MAX_RESIDENT_SCORES = 100_000_000
# The value of the constant kernel, which provides a regularized intercept.
INTERCEPT_WEIGHT = 0.1
# The fold index of an example that no fit excludes.
NO_FOLD = -1


@dataclass(frozen=True)
class RidgeHyperparameters:
    """The hyperparameters of the multiple kernel ridge regression.

    Attributes
    ----------
    kernel_weights : dict of str to float
        The weight of each kernel, by its key in `KERNELS`.
    penalty : float
        The L2 penalty.
    class_balance : float
        0 weights all examples equally, and 1 weights all classes equally.
    class_text_penalty : float
        The penalty of a class text relative to that of a document. A larger value reduces its influence.
    inverse_temperature : float
        The factor that converts regression scores to logits.
    """

    kernel_weights: dict[str, float]
    penalty: float
    class_balance: float
    class_text_penalty: float
    inverse_temperature: float = 1.0

    def normalize_kernel_weights(self) -> dict[str, float]:
        """Return `kernel_weights` divided by their sum."""
        total = sum(self.kernel_weights.values())
        return {name: weight / total for name, weight in self.kernel_weights.items()}

    def compute_penalties(self, training_set: KernelTrainingSet) -> np.ndarray:
        """Return the diagonal, of shape (example_count,), that is added to the kernel matrix."""
        relative_penalties = np.where(training_set.is_document, 1.0, self.class_text_penalty)
        return self.penalty * relative_penalties * np.exp(self.class_balance * training_set.compute_log_class_sizes())

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {
            "kernel_weights": self.kernel_weights,
            "penalty": self.penalty,
            "class_balance": self.class_balance,
            "class_text_penalty": self.class_text_penalty,
            "inverse_temperature": self.inverse_temperature,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        return cls(
            kernel_weights=state["kernel_weights"],
            penalty=state["penalty"],
            class_balance=state["class_balance"],
            class_text_penalty=state["class_text_penalty"],
            inverse_temperature=state["inverse_temperature"],
        )


@dataclass
class KernelRidgeModel:
    """A fitted regression function: an intercept plus one expansion per kernel.

    Attributes
    ----------
    intercept : ndarray of shape (column_count,)
        A model has one column per class, or one per fit and class while it holds several fits.
    expansions : dict of str to KernelExpansion
        By kernel name. The coefficients include the kernel's weight.
    """

    intercept: np.ndarray
    expansions: dict[str, KernelExpansion] = field(default_factory=dict)

    def compute_scores(self, views: Views) -> np.ndarray:
        """Return the scores of the documents in `views`, of shape (document_count, column_count)."""
        terms = (expansion.compute_scores(views[expansion.view_name]) for expansion in self.expansions.values())
        return self.intercept + sum(terms)

    def add_examples(self, views: Views, kernel_weights: dict[str, float], coefficients: np.ndarray) -> None:
        """Add the examples in `views` in place, with dual `coefficients` of shape (example_count, column_count)."""
        self.intercept = self.intercept + INTERCEPT_WEIGHT * coefficients.sum(axis=0)
        for name, weight in kernel_weights.items():
            kernel = KERNELS[name]
            basis = views[kernel.view_name]
            self.expansions[name] = kernel.extend_expansion(self.expansions.get(name), basis, weight * coefficients)

    def transform_columns(self, matrix: sp.sparray) -> KernelRidgeModel:
        """Return the model whose scores are this model's, multiplied by the (column_count, column_count) `matrix`."""
        expansions = {
            name: replace(term, coefficients=np.ascontiguousarray(term.coefficients @ matrix))
            for name, term in self.expansions.items()
        }
        return KernelRidgeModel(self.intercept @ matrix, expansions)

    def add_model(self, other: KernelRidgeModel) -> KernelRidgeModel:
        """Return the sum of this model and `other`, which has the same kernels."""
        expansions = {name: term.add_expansion(other.expansions[name]) for name, term in self.expansions.items()}
        return KernelRidgeModel(self.intercept + other.intercept, expansions)

    def select_first_columns(self, column_count: int) -> KernelRidgeModel:
        """Return a copy with only the first `column_count` output columns."""
        expansions = {name: term.select_first_columns(column_count) for name, term in self.expansions.items()}
        return KernelRidgeModel(self.intercept[:column_count], expansions)

    def to_state(self) -> dict[str, Any]:
        """Return the stored representation."""
        expansions = {name: expansion.to_state() for name, expansion in self.expansions.items()}
        return {"intercept": self.intercept, "expansions": expansions}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore an instance from the result of `to_state`."""
        expansions = {name: KernelExpansion.from_state(entry) for name, entry in state["expansions"].items()}
        return cls(state["intercept"], expansions)


def fit_kernel_ridge(
    training_set: KernelTrainingSet,
    class_count: int,
    hyperparameters: RidgeHyperparameters,
    document_folds: np.ndarray | None = None,
) -> tuple[KernelRidgeModel, np.ndarray]:
    """Fit the regression on all examples, and once without each fold.

    Each block of examples is fitted to the residuals of the previous blocks: one damped block Gauss-Seidel sweep.
    The solution is exact for a single block.

    Parameters
    ----------
    training_set : KernelTrainingSet
        The examples.
    class_count : int
        The number of classes.
    hyperparameters : RidgeHyperparameters
        The kernel weights and penalties.
    document_folds : ndarray of shape (document_count,), optional
        The fold index of each document of the corpus, or `NO_FOLD`. By default there are no folds.

    Returns
    -------
    model : KernelRidgeModel
        The fit on all examples.
    scores : ndarray of shape (1 + fold_count, document_count, class_count)
        The scores of the whole corpus: at index 0 from `model`, and at index f + 1 from the fit without fold f.
    """
    example_folds = np.full(len(training_set), NO_FOLD)
    if document_folds is not None:
        example_folds[training_set.is_document] = document_folds[training_set.corpus_indices]
    full_model = None
    document_count = next(iter(training_set.corpus_views.values())).shape[0]
    scores = allocate_scores((example_folds.max() + 2, document_count, class_count))
    fit_index = 0
    for batch_model in _iter_fit_batches(training_set, class_count, hyperparameters, example_folds):
        if full_model is None:
            full_model = batch_model.select_first_columns(class_count)
        batch_scores = batch_model.compute_scores(training_set.corpus_views).reshape(document_count, -1, class_count)
        scores[fit_index : fit_index + batch_scores.shape[1]] = batch_scores.swapaxes(0, 1)
        fit_index += batch_scores.shape[1]
        del batch_model  # Release the coefficients before the next batch is allocated.
    assert full_model is not None
    return full_model, scores


def allocate_scores(shape: tuple[int, ...]) -> np.ndarray:
    """Return float32 zeros. More than `MAX_RESIDENT_SCORES` of them are memory-mapped from a temporary file."""
    if math.prod(shape) <= MAX_RESIDENT_SCORES:
        return np.zeros(shape, np.float32)
    with tempfile.TemporaryFile(dir=get_cache_directory("scratch")) as spill_file:
        return np.asarray(np.memmap(spill_file, np.float32, "w+", shape=shape))


def invert_matrix(matrix: np.ndarray) -> np.ndarray:
    """Invert a symmetric positive definite `matrix`. Only its lower triangle is read, and it is overwritten."""
    return scipy.linalg.inv(matrix.T, overwrite_a=True, check_finite=False, assume_a="pos", lower=False).T


def _iter_fit_batches(
    training_set: KernelTrainingSet, class_count: int, hyperparameters: RidgeHyperparameters, example_folds: np.ndarray
) -> Iterator[KernelRidgeModel]:
    """Yield models whose columns hold consecutive fits. Fit 0 uses all examples, and fit f + 1 excludes fold f."""
    blocks = _partition_examples(training_set)
    penalties = hyperparameters.compute_penalties(training_set)
    target_matrix = training_set.get_target_matrix(class_count)
    view_names = {KERNELS[name].view_name for name in hyperparameters.kernel_weights}
    excluded_folds = np.arange(NO_FOLD, example_folds.max() + 1)
    exclusion_masks = (example_folds == excluded_folds[:, None]) & (example_folds != NO_FOLD)
    fits_per_pass = max(MAX_COLUMNS_PER_PASS // class_count, 1)

    # The inverses are too slow to recompute and too large to keep in memory, so later passes read them from a file.
    # The system's temporary directory is unsuitable, because it is often a memory-backed file system.
    has_several_passes = fits_per_pass < len(exclusion_masks)
    spill_directory = get_cache_directory("scratch") if has_several_passes else None
    with tempfile.TemporaryFile(dir=spill_directory) as spill_file:
        for first_fit in range(0, len(exclusion_masks), fits_per_pass):
            pass_masks = exclusion_masks[first_fit : first_fit + fits_per_pass]
            model = KernelRidgeModel(np.zeros(len(pass_masks) * class_count, np.float32))
            spill_file.seek(0)
            for block_index, indices in enumerate(track_progress(blocks, description="fitting")):
                views = {name: training_set.get_vectors(name, indices) for name in view_names}
                if first_fit == 0:
                    inverse = invert_matrix(_build_kernel_matrix(views, hyperparameters, penalties[indices]))
                    if has_several_passes:
                        np.save(spill_file, inverse)
                else:
                    inverse = np.load(spill_file)
                residuals = target_matrix[indices].toarray()[:, None]
                if block_index > 0:
                    residuals = residuals - model.compute_scores(views).reshape(len(indices), -1, class_count)
                coefficients = _solve_with_exclusions(inverse, residuals, pass_masks[:, indices])
                del inverse  # Release it before the next block's inverse is allocated.
                coefficients = coefficients.reshape(len(indices), -1) / (block_index + 1) ** DAMPING_EXPONENT
                model.add_examples(views, hyperparameters.kernel_weights, coefficients)
            yield model


def _partition_examples(training_set: KernelTrainingSet) -> list[np.ndarray]:
    """Return the example indices of each block, stratified by class.

    A block without any example of a class would shrink that class's scores. Every block therefore contains all class
    texts, and all documents of the classes that have fewer documents than there are blocks.
    """
    is_document = training_set.is_document
    block_count = max(math.ceil(len(training_set.corpus_indices) / MAX_BLOCK_SIZE), 1)
    _, class_indices = np.unique(training_set.targets, return_inverse=True)
    class_sizes = np.bincount(class_indices, is_document)
    is_replicated = ~is_document | (class_sizes[class_indices] < block_count)
    replicated_indices = np.flatnonzero(is_replicated)
    partitioned_indices = np.flatnonzero(~is_replicated)
    class_order = np.argsort(training_set.targets[partitioned_indices], kind="stable")
    sorted_indices = partitioned_indices[class_order]
    return [np.union1d(sorted_indices[offset::block_count], replicated_indices) for offset in range(block_count)]


def _build_kernel_matrix(views: Views, hyperparameters: RidgeHyperparameters, penalties: np.ndarray) -> np.ndarray:
    """Return the regularized kernel matrix. Only its lower triangle is defined."""
    matrix = np.full((len(penalties), len(penalties)), INTERCEPT_WEIGHT, np.float32)
    for name, weight in hyperparameters.kernel_weights.items():
        kernel = KERNELS[name]
        kernel.add_to_matrix(matrix, views[kernel.view_name], weight)
    matrix[np.diag_indices_from(matrix)] += penalties
    return matrix


def _solve_with_exclusions(inverse: np.ndarray, targets: np.ndarray, exclusion_masks: np.ndarray) -> np.ndarray:
    """Return dual coefficients of shape (example_count, fit_count, class_count).

    Fit i excludes the examples that `exclusion_masks[i]` marks. With G = `inverse` and A = G Y, excluding the rows F
    gives exactly A - G[:, F] G[F, F]^-1 A[F].
    """
    shape = (len(inverse), len(exclusion_masks), targets.shape[2])
    coefficients = np.broadcast_to(np.tensordot(inverse, targets, 1), shape).copy()
    for fit_index, mask in enumerate(exclusion_masks):
        excluded = np.flatnonzero(mask)
        excluded_rows = inverse[excluded]
        excluded_block = inverse[np.ix_(excluded, excluded)]
        excluded_coefficients = coefficients[excluded, fit_index]
        correction = excluded_rows.T @ np.linalg.solve(excluded_block, excluded_coefficients)
        coefficients[:, fit_index] -= correction
    return coefficients
