"""The estimator that classifies by prompting a language model. It updates no model weights."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from taxograph.corpus.schema import join_title_and_text
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.features.pretrained import get_model_revision, resolve_model_id
from taxograph.models.base import BaseDocumentClassifier
from taxograph.models.decision_rules import AbstainOnTieRule
from taxograph.models.llm.api_backend import ApiBackend, check_request_budget
from taxograph.models.llm.clients import make_client
from taxograph.models.llm.local_backend import LocalBackend
from taxograph.models.llm.prompt import PromptTemplate, build_example_template, build_hint_template
from taxograph.models.training_data import TrainingData

MAX_CALIBRATION_DOCUMENTS = 200


class LlmClassifier(BaseDocumentClassifier):
    """Zero-shot and few-shot classification by prompting.

    The prompt of `llm` lists the class names, that of `llm@hints` adds their keywords, and that of `llm@examples`
    adds training documents. A response without a class name gives uniform probabilities, on which `decision_rule`
    abstains. The parameters are those of `BaseDocumentClassifier`.

    On multi-label data, a chat API is asked for every class that applies. A local model's scores are calibrated on
    up to `MAX_CALIBRATION_DOCUMENTS` validation documents, which determines how many classes it selects.

    Attributes
    ----------
    template_ : PromptTemplate
        The class names, hints and examples of every prompt.
    backend_ : LocalBackend or ApiBackend
        Converts prompts to logits.
    """

    family = "llm"
    default_name = "llm"
    uses_taxonomy = True
    supports_multi_label = True
    decision_rule = AbstainOnTieRule()

    backend_: LocalBackend | ApiBackend

    @property
    def holds_out_labels(self) -> bool:
        """True only for a local model on multi-label data, which is calibrated on validation rows."""
        return self.is_multi_label_ and self.config.llm.backend == "local"

    def _fit_with_model_selection(self, data: TrainingData) -> None:
        # There is no hyperparameter to select, and no request to an API is sent during a fit.
        llm_config = self.config.llm
        if self.holds_out_labels and not len(data.validation_indices):
            data = data.with_validation_split(self.seed)
        self.template_ = replace(self._build_template(data), is_multi_label=data.is_multi_label)
        if llm_config.backend == "local":
            self.backend_ = LocalBackend(resolve_model_id(llm_config.model), get_model_revision(llm_config.model))
        else:
            self.backend_ = ApiBackend()
        if self.holds_out_labels:
            # The rows are in the order of their content hashes, so the first ones are an unbiased sample.
            calibration_indices = data.validation_indices[:MAX_CALIBRATION_DOCUMENTS]
            self._record_validation(replace(data, validation_indices=calibration_indices), calibrate=True)

    def _build_template(self, data: TrainingData) -> PromptTemplate:
        match self.spec.variant:
            case "hints":
                return build_hint_template(data, self.taxonomy or Taxonomy())
            case "examples":
                llm_config = self.config.llm
                return build_example_template(data, llm_config.examples, llm_config.example_chars, self.seed)
        return PromptTemplate(data.class_names)

    def _compute_inductive_logits(self, corpus: pd.DataFrame) -> np.ndarray:
        return self.backend_.compute_logits(self.template_, join_title_and_text(corpus), self.config.llm)

    def _export_state(self) -> dict[str, Any]:
        return {"template": self.template_.to_state(), "backend": self.backend_.to_state()}

    def _import_state(self, state: dict[str, Any]) -> None:
        self.template_ = PromptTemplate.from_state(state["template"])
        if state["backend"]["type"] == "local":
            self.backend_ = LocalBackend.from_state(state["backend"])
        else:
            self.backend_ = ApiBackend.from_state(state["backend"])


def check_request_limit(batches: list[tuple[LlmClassifier, pd.DataFrame]]) -> None:
    """Raise InputError, before any request is sent, if the predictions would together exceed `llm.max_requests`.

    Parameters
    ----------
    batches : list of (LlmClassifier, DataFrame)
        Fitted models with the same `llm` settings, each with the corpus table that it will classify.
    """
    request_keys: set[str] = set()
    for model, corpus in batches:
        if len(model.classes_) > 1 and isinstance(model.backend_, ApiBackend):
            documents = join_title_and_text(corpus)
            request_keys |= model.backend_.find_uncached_requests(model.template_, documents, model.config.llm)
    if request_keys:
        first_model, _ = batches[0]
        check_request_budget(make_client(first_model.config.llm), len(request_keys))
