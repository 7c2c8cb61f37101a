"""The sections of params.yaml. docs/params.md describes each key."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from taxograph.config.base import NAME_LIST_VALIDATOR, ConfigSection, NameList, Precision
from taxograph.config.model_spec import check_graph_type

FusionPart = Literal["words", "characters", "embedding", "title", "metadata", "classes"]
FusionGraph = Literal["text", "embedding", "authors", "categories", "keywords"]


class DataConfig(ConfigSection):
    """The source of the documents, the labels sheet and the taxonomy."""

    source: Literal["file", "arxiv", "llm-surveys", "20ng", "r8", "r52", "ohsumed", "mr"] = "file"
    path: str = "data/sample.csv"
    columns: dict[str, str] = {}
    additions: str | None = None
    deduplicate: bool = False
    labels: str | None = None
    taxonomy: str | None = None
    task: Literal["auto", "single_label", "multi_label", "screening"] = "auto"


class ModelsConfig(ConfigSection):
    """The models that the pipeline evaluates, by family."""

    fusion: NameList = ["fusion"]
    classic: NameList = ["nb", "svm", "rf", "gb"]
    gnn: NameList = ["gcn", "sage", "gin", "tagcn"]
    gnn_graphs: NameList = ["co_author", "co_category", "word_doc"]
    lm: NameList = ["lm"]
    bertgcn: NameList = ["bertgcn"]
    llm: NameList = ["llm", "llm@hints"]


class SplitConfig(ConfigSection):
    """The number of splits and the fractions of their partitions."""

    seeds: int = Field(default=5, ge=1, le=1000)
    validation: float = Field(default=0.2, ge=0, lt=1)
    test: float = Field(default=0.2, gt=0, lt=1)
    exact: bool = False

    @model_validator(mode="after")
    def _check_training_fraction(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("split.validation and split.test must add up to less than 1")
        return self


class NoiseConfig(ConfigSection):
    """The fraction of training labels that evaluation replaces with another class."""

    ratio: float = Field(default=0.0, ge=0, le=1)


class FeaturesConfig(ConfigSection):
    """The TF-IDF vocabulary size and the sentence encoder."""

    max_words: int = Field(default=30_000, ge=1)
    encoder: str = Field(default="mpnet", min_length=1)
    prefix: str | None = None
    window: int = Field(default=256, ge=32)
    precision: Precision = "auto"


class GraphConfig(ConfigSection):
    """The parameters of the graph builders."""

    # co_category
    remove: NameList = []

    # word_doc and word_doc_sim
    recipe: Literal["standard", "paper"] = "standard"
    stop_words: bool = True
    min_count: int = Field(default=1, ge=1)
    min_df: int = Field(default=2, ge=1)
    max_words: int = Field(default=50_000, ge=1)
    window: int = Field(default=20, ge=2, le=100)

    # knn and word_doc_sim
    similarity: Literal["cosine", "tfidf", "jaccard"] = "cosine"
    neighbours: int = Field(default=10, ge=1, le=1000)

    # word_doc_sim
    cosine_threshold: float = Field(default=0.3, ge=0, le=1)


class FusionConfig(ConfigSection):
    """The views and graphs that fusion may use. Their weights are learned."""

    parts: Annotated[list[FusionPart], NAME_LIST_VALIDATOR] = Field(
        default=["words", "characters", "embedding", "title", "metadata", "classes"], min_length=1
    )
    graphs: Annotated[list[FusionGraph], NAME_LIST_VALIDATOR] = [
        "text",
        "embedding",
        "authors",
        "categories",
        "keywords",
    ]
    fine_tune: bool = False


class PredictConfig(ConfigSection):
    """The fraction of `accepted` predictions that must be correct."""

    target_precision: float = Field(default=0.95, gt=0, lt=1)


class ScreeningConfig(ConfigSection):
    """The ranking and the stopping rule of a screening review."""

    criteria: str = ""
    encoder: str | None = "minishlab/potion-base-32M"
    recall: float = Field(default=0.95, gt=0, le=1)
    confidence: float = Field(default=0.95, ge=0.5, lt=1)


class ClassicConfig(ConfigSection):
    """The hyperparameter search of the scikit-learn baselines."""

    search: Literal["short", "paper"] = "short"


class GnnConfig(ConfigSection):
    """The architecture and training of the graph neural networks."""

    engine: Literal["torch", "dgl"] = "torch"
    hidden: int = Field(default=200, ge=1)
    dropout: float = Field(default=0.5, ge=0, lt=1)
    lr: float = Field(default=0.01, gt=0)
    word_graph_lr: float = Field(default=0.02, gt=0)
    epochs: int = Field(default=500, ge=1)
    patience: int = Field(default=60, ge=1)


class LmConfig(ConfigSection):
    """Encoder fine-tuning, for `lm` and for the first phase of `bertgcn`."""

    model: str = Field(default="minilm", min_length=1)
    pooling: Literal["mean", "first"] = "mean"
    max_tokens: int = Field(default=128, ge=8)
    lr: float = Field(default=1e-4, gt=0)
    head_lr: float = Field(default=1e-2, gt=0)
    schedule: Literal["constant", "linear"] = "constant"
    batch_size: int = Field(default=16, ge=1)
    accumulate: int = Field(default=1, ge=1)
    checkpointing: bool = False
    lora_rank: int = Field(default=0, ge=0)
    epochs: int = Field(default=50, ge=1)
    patience: int = Field(default=3, ge=1)
    precision: Precision = "auto"


class BertGcnConfig(ConfigSection):
    """BertGCN's graph network and joint phase. The `lm` section configures its encoder and first phase."""

    gcn_weight: float = Field(default=0.7, ge=0, le=1, alias="lambda")
    hidden: int = Field(default=200, ge=1)
    dropout: float = Field(default=0.5, ge=0, lt=1)
    encoder_lr: float = Field(default=1e-5, gt=0)
    graph_lr: float = Field(default=1e-3, gt=0)
    warm_epochs: int = Field(default=300, ge=0)
    epochs: int = Field(default=30, ge=0)
    patience: int = Field(default=3, ge=1)

    @model_validator(mode="after")
    def _check_epoch_counts(self) -> Self:
        if not self.warm_epochs and not self.epochs:
            raise ValueError("bertgcn.warm_epochs and bertgcn.epochs are both 0. Raise one, or use the model lm")
        return self


class AuditConfig(ConfigSection):
    """The graph types for which the audit runs control experiments."""

    controls: NameList = ["co_author", "co_category"]

    @field_validator("controls")
    @classmethod
    def _check_graph_types(cls, graph_types: list[str]) -> list[str]:
        return [check_graph_type(graph_type) for graph_type in graph_types]
