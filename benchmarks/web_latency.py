"""Latency and throughput of `taxograph serve` on loopback.

    python benchmarks/web_latency.py [--dataset 20ng] [--encoder minilm]

start: from the command to the first document of 5,000 unlabeled ones, with an empty embedding cache.
answers: from sending an answer to receiving the next document, with 20,000 documents and 2,000 labels. "embedding" has
the background process running. "embedded" uses embeddings, and a static encoder makes those quick to compute.
api: one document per request to POST /api/predict, each of them new, with a fusion model on 300 labels.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import requests

import taxograph
from taxograph.config.schema import parse_config
from taxograph.config.sections import ScreeningConfig
from taxograph.corpus.readers import write_corpus
from taxograph.corpus.sources import load_corpus
from taxograph.pipeline.scaffold import init_project

TOKEN = "benchmark"
PARTS = ("start", "embedding", "embedded", "api")
# About the length of an abstract.
MAX_TEXT_LENGTH = 1500
API_LABEL_COUNT = 300
TIMEOUT_SECONDS = 600


class Server:
    """A running `taxograph serve`, with one connection per call of `create_session`."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        link = re.search(r"http://[\d.:]+", process.stdout.readline())
        if link is None:
            sys.exit("The server did not start.")
        self.origin = link[0]
        self._process = psutil.Process(process.pid)

    def create_session(self) -> requests.Session:
        session = requests.Session()
        session.trust_env = False
        session.headers["Authorization"] = f"Bearer {TOKEN}"
        return session

    def send_request(self, session: requests.Session, path: str, body: dict | None = None) -> dict:
        response = session.request("POST" if body else "GET", self.origin + path, json=body, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
        return response.json()

    def get_cpu_seconds(self) -> float:
        return sum(self._process.cpu_times()[:2])


@contextmanager
def start_server(arguments: list[str], cache_directory: Path) -> Iterator[Server]:
    command = [sys.executable, "-m", "taxograph", "serve", *arguments, "--port", "0"]
    environment = os.environ | {"TAXOGRAPH_TOKEN": TOKEN, "TAXOGRAPH_CACHE": str(cache_directory)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()


def load_documents(dataset: str, count: int) -> pd.DataFrame:
    """Return `count` shuffled documents. If the dataset is smaller, some recur with their words reversed."""
    corpus = load_corpus(dataset)[["title", "text", "label"]].sample(frac=1, random_state=0)
    corpus["text"] = corpus["text"].str[:MAX_TEXT_LENGTH]
    copies = corpus.assign(text=[" ".join(reversed(text.split())) for text in corpus["text"]])
    documents = pd.concat([corpus, copies], ignore_index=True)[:count]
    return documents.assign(id=documents.index.astype(str))


def create_project(directory: Path, documents: pd.DataFrame, label_count: int, encoder: str) -> str:
    data_path = directory.with_suffix(".csv")
    write_corpus(documents.assign(label=documents["label"].where(documents.index < label_count, "")), data_path)
    init_project(directory, str(data_path), parse_config({"features.encoder": encoder}))
    (directory / "taxonomy.yaml").write_text(json.dumps({"classes": sorted(set(documents["label"]))}))
    return str(directory)


def format_percentiles(seconds: list[float]) -> str:
    median, high, maximum = 1000 * np.percentile(seconds, [50, 95, 100])
    return f"median {median:.0f} ms, 95th percentile {high:.0f} ms, maximum {maximum:.0f} ms"


def measure_start(directory: Path, documents: pd.DataFrame, encoder: str) -> None:
    project = create_project(directory / "start", documents, 0, encoder)
    start_time = time.perf_counter()
    with start_server([project], directory / "cache") as server:
        assert server.send_request(server.create_session(), "/api/question")["document"]
        seconds = time.perf_counter() - start_time
        print(f"start, {len(documents):,} documents: {seconds:.1f} s ({server.get_cpu_seconds():.1f} s of CPU)")


def measure_answers(directory: Path, documents: pd.DataFrame, encoder: str, part: str, answer_count: int) -> None:
    project = create_project(directory / part, documents, len(documents) // 10, encoder)
    with start_server([project], directory / "cache") as server:
        session = server.create_session()
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            progress = server.send_request(session, "/api/state")["embedding"]
            if progress["error"] or time.monotonic() > deadline:
                sys.exit(f"The embedding failed or timed out: {progress}")
            if progress["is_finished"] or (part == "embedding" and progress["count"]):
                break
            time.sleep(0.5)
        question = server.send_request(session, "/api/question")
        seconds, cpu_seconds = [], []
        for _ in range(answer_count):
            document_id = question["document"]["id"]
            labels = [documents["label"][int(document_id)]]
            answer = {"id": document_id, "labels": labels, "selection": question["selection"], "queue": "next"}
            start_time, start_cpu_seconds = time.perf_counter(), server.get_cpu_seconds()
            question = server.send_request(session, "/api/answers", answer)["question"]
            seconds.append(time.perf_counter() - start_time)
            cpu_seconds.append(server.get_cpu_seconds() - start_cpu_seconds)
        embedded_count = server.send_request(session, "/api/state")["embedding"]["count"]
        print(f"answers, {part} ({embedded_count:,} of {len(documents):,} embedded): {format_percentiles(seconds)}")
        print(f"  server CPU: {format_percentiles(cpu_seconds)}")


def measure_api(directory: Path, documents: pd.DataFrame, encoder: str, duration_seconds: float) -> None:
    taxograph.train(documents[:API_LABEL_COUNT], params={"features.encoder": encoder}).save(directory / "model")
    new_documents = iter(documents[API_LABEL_COUNT:][["title", "text"]].to_dict("records"))
    with start_server(["--model", str(directory / "model")], directory / "cache") as server:

        def send_requests(end_time: float) -> list[float]:
            session = server.create_session()
            seconds = []
            while (start_time := time.perf_counter()) < end_time and (document := next(new_documents, None)):
                server.send_request(session, "/api/predict", {"documents": [document]})
                seconds.append(time.perf_counter() - start_time)
            return seconds

        for client_count in (1, 16):
            start_time, start_cpu_seconds = time.perf_counter(), server.get_cpu_seconds()
            with ThreadPoolExecutor(client_count) as executor:
                results = executor.map(send_requests, [start_time + duration_seconds] * client_count)
                seconds = [value for client_seconds in results for value in client_seconds]
            throughput = len(seconds) / (time.perf_counter() - start_time)
            cpu_milliseconds = 1000 * (server.get_cpu_seconds() - start_cpu_seconds) / len(seconds)
            print(f"api, {client_count} clients: {throughput:.1f} requests/s, {format_percentiles(seconds)}")
            print(f"  server CPU: {cpu_milliseconds:.0f} ms per request")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset", default="20ng")
    parser.add_argument("--encoder", default="minilm")
    parser.add_argument("--static-encoder", default=ScreeningConfig().encoder)
    parser.add_argument("--documents", type=int, default=20_000)
    parser.add_argument("--answers", type=int, default=100)
    parser.add_argument("--api-seconds", type=float, default=5)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    documents = load_documents(arguments.dataset, arguments.documents)
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        if "start" in arguments.parts:
            measure_start(directory, documents[: len(documents) // 4], arguments.encoder)
        for part, encoder in [("embedding", arguments.encoder), ("embedded", arguments.static_encoder)]:
            if part in arguments.parts:
                measure_answers(directory, documents, encoder, part, arguments.answers)
        if "api" in arguments.parts:
            measure_api(directory, documents, arguments.encoder, arguments.api_seconds)


if __name__ == "__main__":
    main()
