"""The fine-tuned encoder classifier, named `lm` or `lm@MODEL`."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from taxograph.config.sections import LmConfig
from taxograph.corpus.schema import join_title_and_text
from taxograph.feature_store import FeatureStore
from taxograph.features.pretrained import get_model_revision
from taxograph.models.base import BaseDocumentClassifier, SelectedHyperparameters
from taxograph.models.lm.checkpoints import Checkpoint, compute_code_digest
from taxograph.models.lm.network import SequenceClassifier, count_parameters
from taxograph.models.lm.training import train_module
from taxograph.models.lm.training_module import TrainingModule
from taxograph.models.torch_utils import fork_torch_rng, initialize_output_bias, to_numpy
from taxograph.models.training_data import TrainingData
from taxograph.utils.parallel import ResourceRequirements
from taxograph.utils.torch_device import select_device

# The parameter, its gradient, two Adam moments and the copy of the best epoch take 20 bytes. Activations take the rest.
TRAINING_BYTES_PER_PARAMETER = 32
TRAINING_THREAD_COUNT = 4


class FineTuningResult(NamedTuple):
    """The trained module, the number of epochs to use in a refit, and the key of the run's checkpoint."""

    module: TrainingModule
    epoch_count: int
    checkpoint_key: str


class LmClassifier(BaseDocumentClassifier):
    """A pretrained transformer with a linear head, fine-tuned on the title and text of each document.

    Parameters
    ----------
    name : str, default "lm"
        In `lm@MODEL`, MODEL overrides `lm.model`.
    params, taxonomy, seed
        See `BaseDocumentClassifier`. The section `lm` of `params` configures the network and its training.

    Attributes
    ----------
    network_ : SequenceClassifier
    """

    family = "lm"
    default_name = "lm"
    supports_multi_label = True

    network_: SequenceClassifier

    def estimate_resources(self, feature_store: FeatureStore) -> ResourceRequirements:
        """Estimate the resources of one fit on `feature_store`, from the parameter count of the encoder."""
        corpus_bytes = super().estimate_resources(feature_store).memory_bytes
        model_bytes = TRAINING_BYTES_PER_PARAMETER * count_parameters(self._resolve_lm_config().model)
        return ResourceRequirements(corpus_bytes + model_bytes, uses_torch=True, thread_count=TRAINING_THREAD_COUNT)

    def _fit_once(self, data: TrainingData, hyperparameters: SelectedHyperparameters | None) -> SelectedHyperparameters:
        return {"epochs": self._fine_tune_encoder(data, hyperparameters).epoch_count}

    def _fine_tune_encoder(
        self, data: TrainingData, hyperparameters: SelectedHyperparameters | None
    ) -> FineTuningResult:
        config = self._resolve_lm_config()
        with fork_torch_rng(self.seed, select_device()):
            self.network_ = SequenceClassifier(config.model, data.class_count, config)
        initialize_output_bias(self.network_.head.bias, data)
        documents = self.network_.tokenize_texts(join_title_and_text(data.feature_store.corpus))
        module = TrainingModule(self.network_, documents)
        max_epochs = hyperparameters["epochs"] if hyperparameters else config.epochs
        examples = [
            list(zip(module.get_documents(indices), data.get_targets(indices).tolist(), strict=True))
            for indices in (data.train_indices, data.validation_indices)
        ]
        hardware = [str(self.network_.device), str(self.network_.dtype), self.network_.process_group.size]
        checkpoint = Checkpoint(
            compute_code_digest("lm"),
            get_model_revision(config.model),
            config.model_dump(),
            hardware,
            self.seed,
            max_epochs,
            data.class_names,
            examples,
        )
        early_stopping = train_module(
            module, data, checkpoint, max_epochs=max_epochs, patience=config.patience, seed=self.seed
        )
        if early_stopping.history:
            self.history_ = early_stopping.history
        return FineTuningResult(module, early_stopping.best_epoch or max_epochs, checkpoint.key)

    def _resolve_lm_config(self) -> LmConfig:
        if not self.spec.variant:
            return self.config.lm
        return self.config.lm.model_copy(update={"model": self.spec.variant})

    @torch.no_grad()
    def _compute_inductive_logits(self, corpus: pd.DataFrame) -> np.ndarray:
        return to_numpy(self.network_.head(self._embed_corpus(corpus)))

    def _embed_corpus(self, corpus: pd.DataFrame) -> torch.Tensor:
        return self.network_.embed_documents(self.network_.tokenize_texts(join_title_and_text(corpus)))

    def _export_state(self) -> dict[str, Any]:
        return {"sequence_classifier": self.network_.to_state()}

    def _import_state(self, state: dict[str, Any]) -> None:
        # The network is constructed in `_load_artifacts`, which receives the directory of its weights.
        self._network_state = state["sequence_classifier"]

    def _save_artifacts(self, directory: Path) -> None:
        self.network_.save_weights(directory)

    def _load_artifacts(self, directory: Path) -> None:
        with fork_torch_rng(self.seed, select_device()):
            self.network_ = SequenceClassifier.from_state(self._network_state, directory)
