"""A saved model that stays loaded, and that classifies concurrent requests in one batch."""

import threading
from collections import deque
from concurrent.futures import Future
from pathlib import Path

import pandas as pd

from taxograph.corpus.readers import as_corpus
from taxograph.corpus.schema import LIST_COLUMNS, REQUIRED_COLUMNS, get_list_column
from taxograph.inference.predictor import Filer, load
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import FileSignature, get_file_signature


class PredictionService:
    """Predicts with the model in `model_directory`, which is loaded again after it was replaced. It is thread-safe."""

    def __init__(self, model_directory: Path) -> None:
        self.model_directory = model_directory
        self._lock = threading.Lock()
        self._pending_requests: deque[tuple[pd.DataFrame, Future[pd.DataFrame]]] = deque()
        self._filer: Filer | None = None
        self._signature: FileSignature = None

    def warm_up(self) -> None:
        """Load the model, and classify a text so that its lazy imports are done. Raises InputError if it is invalid."""
        self._filer = load(self.model_directory)
        self._signature = get_file_signature(self.model_directory)
        self.predict_documents(pd.DataFrame({"title": ["Warm-up"], "text": ["The first request."]}))

    def predict_documents(self, documents: pd.DataFrame) -> pd.DataFrame:
        """Return what `Filer.predict` returns for the table `documents`."""
        corpus = as_corpus(documents)
        list_columns = {name: get_list_column(corpus, name) for name in LIST_COLUMNS}
        future: Future[pd.DataFrame] = Future()
        self._pending_requests.append((corpus[list(REQUIRED_COLUMNS)].assign(**list_columns), future))
        # The thread that gets the lock serves all that wait. No prediction depends on the others in its batch.
        with self._lock:
            if not future.done():
                self._serve_pending_requests()
        return future.result()

    def _serve_pending_requests(self) -> None:
        requests = [self._pending_requests.popleft() for _ in range(len(self._pending_requests))]
        try:
            batch = pd.concat([corpus for corpus, _ in requests], ignore_index=True)
            predictions = self._get_filer().predict_corpus(batch)
        except Exception as error:
            for _, future in requests:
                future.set_exception(error)
            return
        start = 0
        for corpus, future in requests:
            future.set_result(predictions[start : start + len(corpus)])
            start += len(corpus)

    def _get_filer(self) -> Filer:
        signature = get_file_signature(self.model_directory)
        if signature is not None and signature != self._signature:
            self._filer, self._signature = load(self.model_directory), signature
        if self._filer is None:
            raise InputError(f"There is no model in {self.model_directory}. Run `dvc repro`, or pass --model.")
        return self._filer
