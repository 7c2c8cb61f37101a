"""The labeling session of the project in the working directory, kept in step with the project's files."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from taxograph.active_learning.labeling_predictions import SessionPredictions
from taxograph.active_learning.labeling_session import LabelingSession
from taxograph.config.schema import Config, parse_config
from taxograph.config.sections import FeaturesConfig
from taxograph.corpus.datasets import DATASETS
from taxograph.corpus.sources import load_source
from taxograph.features.views import EMBEDDING_VIEW_SOURCES
from taxograph.pipeline.embedding_worker import EmbeddingWorker
from taxograph.pipeline.pipeline_run import PipelineRun
from taxograph.pipeline.runtime.paths import PARAMS_PATH
from taxograph.pipeline.runtime.project_config import PROJECT_SECTION, read_params_file
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import FileSignature, get_file_signature

logger = logging.getLogger(__name__)


@dataclass
class EmbeddingProgress:
    """The number of embedded documents, whether the model uses them yet, and the reason if it never will."""

    count: int = 0
    is_finished: bool = False
    error: str = ""


class Workspace:
    """Serializes access to a project's `LabelingSession`, and reloads it when params.yaml or the source changes.

    Attributes
    ----------
    embedding_progress : EmbeddingProgress
    pipeline_run : PipelineRun or None
        The latest run that `start_pipeline` began.
    """

    def __init__(self) -> None:
        self.pipeline_run: PipelineRun | None = None
        self._lock = threading.RLock()
        self._worker: EmbeddingWorker | None = None
        self._predictions: tuple[int, SessionPredictions] | None = None
        self._load_session(first_revision=0)

    @contextmanager
    def open_session(self) -> Iterator[LabelingSession]:
        """Yield the up-to-date session, for exclusive use. Raises InputError while a project file is invalid."""
        with self._lock:
            if self._signatures != _get_signatures(self._session.config):
                self._load_session(self._session.revision + 1)
            self._session.load_changes()
            yield self._session

    def get_predictions(self) -> SessionPredictions:
        """Return the cached predictions of the session. Call it within `open_session`."""
        if self._predictions is None or self._predictions[0] != self._session.revision:
            self._predictions = (self._session.revision, SessionPredictions.from_session(self._session))
        return self._predictions[1]

    def start_pipeline(self) -> None:
        """Start `dvc repro`, unless the previous run is still in progress."""
        with self._lock:
            if self.pipeline_run is None or self.pipeline_run.status != "running":
                self.pipeline_run = PipelineRun()

    def close(self) -> None:
        """End the background processes."""
        self._stop_embedding()
        if self.pipeline_run:
            self.pipeline_run.stop_process()

    def _load_session(self, first_revision: int) -> None:
        params = read_params_file()
        params.pop(PROJECT_SECTION, None)
        config = parse_config(params)
        signatures = _get_signatures(config)
        source = load_source(config)
        if source.empty:
            raise InputError("The source contains no documents. Check data.source and data.path in params.yaml.")
        session = LabelingSession(source, config, config.data.source if config.data.source in DATASETS else None)
        session.revision = first_revision
        self._stop_embedding()
        self._session, self._signatures = session, signatures
        features_config = _get_encoder_config(config)
        self.embedding_progress = EmbeddingProgress(is_finished=features_config is None)
        if features_config:
            self._worker = EmbeddingWorker(session.corpus, features_config)
            arguments = (session, self._worker, self.embedding_progress)
            threading.Thread(target=self._enable_embeddings, args=arguments, daemon=True).start()

    def _stop_embedding(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.stop_process()

    def _enable_embeddings(
        self, session: LabelingSession, worker: EmbeddingWorker, progress: EmbeddingProgress
    ) -> None:
        """Wait for `worker`, and fit a model with embeddings while the current one keeps serving."""
        try:
            for count in worker.iter_progress():
                progress.count = count
            with self._lock:
                labels, taxonomy = session.get_training_labels(), session.taxonomy
            learner = session.build_learner(labels, taxonomy, use_embeddings=True)
            with self._lock:
                session.replace_learner(learner, taxonomy)
        except (InputError, OSError) as error:
            if self._worker is worker:
                logger.warning(f"The suggestions use words only. {error}")
                progress.error = str(error)
        finally:
            progress.is_finished = True


def _get_signatures(config: Config) -> list[FileSignature]:
    return [get_file_signature(PARAMS_PATH), get_file_signature(Path(config.data.path or PARAMS_PATH))]


def _get_encoder_config(config: Config) -> FeaturesConfig | None:
    """Return the settings of the encoder that the session's learner uses, or None if it uses none."""
    if config.data.task == "screening":
        encoder = config.screening.encoder
        return FeaturesConfig(encoder=encoder, precision="float32") if encoder else None
    return None if EMBEDDING_VIEW_SOURCES.keys().isdisjoint(config.fusion.parts) else config.features
