"""The accuracy of a model that is fitted on every label, estimated on the labels that `review` selects without."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.stats import binomtest

from taxograph.config.schema import Params, parse_config
from taxograph.corpus.labels import LabeledCorpus
from taxograph.corpus.sources import Data, load_collection
from taxograph.corpus.splits import MIN_RESERVED_LABEL_COUNT, make_reserved_folds
from taxograph.evaluation.results import Results
from taxograph.evaluation.runner import SplitPredictions, run_models
from taxograph.feature_store import FeatureStore
from taxograph.utils.exceptions import InputError


@dataclass(frozen=True)
class SavedModelAccuracy:
    """The percentage of `test_count` documents that were classified correctly, with its 95% Wilson interval."""

    accuracy: float
    low: float
    high: float
    test_count: int

    def format_sentence(self) -> str:
        """Format the estimate for the leaderboard and the report."""
        return (
            f"The saved model, fitted on every label, has an accuracy of {self.accuracy:.1f}% (95% interval "
            f"{self.low:.1f} to {self.high:.1f}, from {self.test_count:,} reserved labels). "
            "The scores by split come from fewer labels, and serve to compare models."
        )


def score_reserved_folds(predictions: list[SplitPredictions], labeled_corpus: LabeledCorpus) -> SavedModelAccuracy:
    """Score one model's `predictions` for the result of `make_reserved_folds(labeled_corpus)`."""
    results = Results(predictions, make_reserved_folds(labeled_corpus), labeled_corpus.labels, labeled_corpus.taxonomy)
    correctness = np.concatenate(results.get_correctness(predictions[0].model_name))
    interval = binomtest(int(correctness.sum()), len(correctness)).proportion_ci(method="wilson")
    accuracy, low, high = (round(100 * float(value), 2) for value in (correctness.mean(), *interval))
    return SavedModelAccuracy(accuracy, low, high, len(correctness))


def estimate_saved_model_accuracy(data: Data, model_name: str = "fusion", params: Params = None) -> SavedModelAccuracy:
    """Estimate the accuracy of `train(data, model_name, params)` on new documents of the same collection.

    Raises
    ------
    InputError
        If fewer than `MIN_RESERVED_LABEL_COUNT` reserved documents are labeled.
    """
    config = parse_config(params)
    labeled_corpus = load_collection(data, config)
    folds = make_reserved_folds(labeled_corpus)
    if not folds:
        raise InputError(
            f"Fewer than {MIN_RESERVED_LABEL_COUNT} labels can be scored. Answer the random draws of a review."
        )
    feature_store = FeatureStore(labeled_corpus.corpus, config)
    predictions = run_models([model_name], feature_store, folds, config, labeled_corpus.taxonomy)
    return score_reserved_folds(predictions, labeled_corpus)
