import numpy as np
import pytest

from taxograph.config.schema import Config
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.splits import make_splits
from taxograph.evaluation.results import Results
from taxograph.evaluation.runner import SplitPredictions


@pytest.fixture(scope="session")
def results_factory():
    """A function that creates synthetic Results without fitting a model."""

    def make_results(labeled_corpus, **probability_by_model):
        """Each model predicts the true label with its given probability, and otherwise a random label."""
        rng = np.random.default_rng(0)
        splits = make_splits(labeled_corpus, Config())
        label_names = labeled_corpus.labels.to_strings()
        predictions = []
        for model_name, probability in probability_by_model.items():
            for split in splits:
                test_count = split.test.sum()
                random_names = rng.choice(label_names, test_count)
                predicted_names = np.where(rng.random(test_count) < probability, label_names[split.test], random_names)
                predicted = LabelMatrix.from_strings(predicted_names)
                confidence = np.ones(test_count)
                predictions.append(SplitPredictions(model_name, split.seed, False, predicted, confidence, [], None))
        return Results(predictions, splits, labeled_corpus.labels)

    return make_results
