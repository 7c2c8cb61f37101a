"""A low-priority process that fills the embedding cache, so that the process that started it stays responsive."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator

import pandas as pd

from taxograph.config.sections import FeaturesConfig
from taxograph.features.embeddings import Embeddings
from taxograph.features.encoder import Encoder
from taxograph.pipeline.background_process import start_background_process
from taxograph.utils.exceptions import InputError

BATCH_DOCUMENT_COUNT = 64


class EmbeddingWorker:
    """The process that embeds `corpus` with the encoder of `features_config`. It starts at once."""

    def __init__(self, corpus: pd.DataFrame, features_config: FeaturesConfig) -> None:
        documents = corpus[["title", "text"]].to_dict("list")
        self._request = {"features": features_config.model_dump(), "documents": documents}
        thread_count = str(max((os.process_cpu_count() or 1) - 1, 1))
        self._process = start_background_process(
            __name__, [], {"OMP_NUM_THREADS": thread_count}, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
        )

    def iter_progress(self) -> Iterator[int]:
        """Yield the number of embedded documents until all are cached. Raises InputError if the process fails."""
        with self._process as process:
            assert process.stdin and process.stdout
            json.dump(self._request, process.stdin)
            process.stdin.close()
            for line in process.stdout:
                message = json.loads(line)
                if "error" in message:
                    raise InputError(message["error"])
                yield message["count"]
        if process.returncode:
            raise InputError(f"The embedding process ended with the exit status {process.returncode}.")

    def stop_process(self) -> None:
        """End the process. Finished batches stay in the cache."""
        self._process.kill()


def embed_requested_documents() -> None:
    """Read a request from standard input, and report on standard output. A closed pipe ends the process."""
    output, sys.stdout = sys.stdout, sys.stderr
    request = json.load(sys.stdin)
    corpus = pd.DataFrame(request["documents"])
    # Texts of similar length fill the encoder's batches.
    corpus = corpus.iloc[corpus["text"].str.len().argsort()]
    try:
        encoder = Encoder.from_config(FeaturesConfig(**request["features"]))
        for start in range(0, len(corpus), BATCH_DOCUMENT_COUNT):
            batch = corpus[start : start + BATCH_DOCUMENT_COUNT]
            Embeddings.build(batch, encoder)
            print(json.dumps({"count": start + len(batch)}), file=output, flush=True)
    except InputError as error:
        print(json.dumps({"error": str(error)}), file=output, flush=True)


if __name__ == "__main__":
    embed_requested_documents()
