"""Worker processes, a Dask cluster on loopback and `accelerate launch`, each compared with a single process."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from parallel_tasks import (
    WorkerKillPlugin,
    WorkerOnlyPool,
    get_pid_after_barrier,
    kill_worker_process,
    raise_worker_error,
    wait_for_two_processes,
    wait_until,
)
from synthetic_data import make_corpus, make_test_params, save_tiny_encoder

from taxograph import InputError, compare, load_model
from taxograph.features import batching, encoder
from taxograph.utils import parallel, process_pool
from taxograph.utils.parallel import ResourceRequirements, map_parallel

TESTS_DIRECTORY = str(Path(__file__).parent)
MINIMAL_REQUIREMENTS = ResourceRequirements(1)
MODEL_NAMES = ["svm", "gcn@co_author", "tagcn@knn", "fusion", "lm"]


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def compute_predictions(params):
    results = compare(make_corpus(), MODEL_NAMES, params | {"split.seeds": 3, "lm.epochs": 2})
    return [
        (name, predictions.seed, predictions.predicted.to_strings().tolist(), predictions.confidence.tolist())
        for name in MODEL_NAMES
        for predictions in results.predictions[name]
    ]


@pytest.fixture
def two_processes(monkeypatch):
    monkeypatch.setenv("TAXOGRAPH_JOBS", "2")
    monkeypatch.setattr(process_pool, "WORKER_START_DELAY_SECONDS", 0)


def test_workers_run_tasks_and_results_keep_their_order(two_processes, tmp_path):
    results = list(map_parallel(get_pid_after_barrier, tmp_path, range(6), MINIMAL_REQUIREMENTS))
    assert [task for task, _ in results] == [*range(6)]
    assert len({pid for _, pid in results}) == 2


def test_the_task_of_a_killed_worker_is_rerun(two_processes, tmp_path):
    results = map_parallel(kill_worker_process, (os.getpid(), tmp_path), range(4), MINIMAL_REQUIREMENTS)
    assert list(results) == [*range(4)]


def test_an_error_in_a_worker_reaches_the_caller(two_processes, tmp_path):
    with pytest.raises(InputError, match="raised in a worker"):
        list(map_parallel(raise_worker_error, (os.getpid(), tmp_path), range(4), MINIMAL_REQUIREMENTS))


def test_a_worker_exits_when_its_parent_is_killed(tmp_path):
    program = "import parallel_tasks, sys; parallel_tasks.sleep_in_two_processes(sys.argv[1])"
    environment = os.environ | {"TAXOGRAPH_JOBS": "2", "PYTHONPATH": TESTS_DIRECTORY}
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], env=environment) as parent:
        try:
            wait_for_two_processes(tmp_path)
        finally:
            parent.kill()
        [worker_pid] = {int(path.name) for path in tmp_path.iterdir()} - {parent.pid}
        worker = psutil.Process(worker_pid)
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_workers_change_no_result(two_processes, tiny_encoder, monkeypatch):
    params = make_test_params(tiny_encoder) | {"split.seeds": 3}
    model_name = "gin@co_category"
    monkeypatch.setattr(process_pool, "_WorkerPool", WorkerOnlyPool)
    in_workers = compare(make_corpus(), [model_name], params).predictions[model_name]
    monkeypatch.undo()
    in_process = compare(make_corpus(), [model_name], params).predictions[model_name]
    for actual, expected in zip(in_workers, in_process, strict=True):
        assert actual.history == expected.history
        assert np.array_equal(actual.confidence, expected.confidence)


@pytest.mark.parametrize(("content", "is_limited"), [("1000000\n", True), ("max\n", False)])
def test_the_memory_limit_of_a_container_applies(content, is_limited, tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text(content)
    monkeypatch.setattr(parallel, "CGROUP_MEMORY_LIMIT_PATHS", [tmp_path / "memory.max", tmp_path / "absent"])
    assert parallel.get_memory_limit() == (1_000_000 if is_limited else psutil.virtual_memory().total)


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [("TAXOGRAPH_JOBS", "many", "TAXOGRAPH_JOBS=many"), ("TAXOGRAPH_CLUSTER", "127.0.0.1:{}", "No Dask scheduler")],
)
def test_an_invalid_environment_variable_is_named(variable, value, message, monkeypatch):
    monkeypatch.setattr("taxograph.utils.cluster.CONNECT_TIMEOUT_SECONDS", 1)
    monkeypatch.setenv(variable, value.format(find_free_port()))
    with pytest.raises(InputError, match=message):
        compare(make_corpus(), ["nb"])


@pytest.fixture
def cluster(tmp_path):
    from distributed import Client

    port = find_free_port()
    address = f"tcp://127.0.0.1:{port}"
    dask_command = [sys.executable, "-m", "dask"]
    loopback_options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler_command = [*dask_command, "scheduler", "--port", str(port), *loopback_options]
    worker_command = [*dask_command, "worker", address, "--nthreads", "1", "--no-nanny", *loopback_options]
    environment = os.environ | {"TAXOGRAPH_CACHE": str(tmp_path / "worker_cache"), "PYTHONPATH": TESTS_DIRECTORY}
    commands = [scheduler_command, worker_command, worker_command]
    processes = [subprocess.Popen(command, env=environment, cwd=tmp_path) for command in commands]
    try:
        with Client(address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
            yield address, client
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_results_when_a_worker_is_killed(cluster, tiny_encoder, tmp_path, monkeypatch):
    address, client = cluster
    params = make_test_params(tiny_encoder)
    monkeypatch.setattr(batching, "CHARACTERS_PER_CPU_CHUNK", 2000)
    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "local_cache"))
    expected = compute_predictions(params)

    client.register_plugin(WorkerKillPlugin(6, tmp_path / "killed", signal.SIGKILL))
    monkeypatch.setenv("TAXOGRAPH_CACHE", str(tmp_path / "client_cache"))
    monkeypatch.setenv("TAXOGRAPH_CLUSTER", address)
    # The client process must not load an encoder.
    monkeypatch.setattr(encoder, "_load_model", None)
    assert compute_predictions(params) == expected
    assert (tmp_path / "killed").exists()
    assert len(client.nthreads()) == 1
    assert not list((tmp_path / "client_cache").glob("checkpoints/*"))


@pytest.mark.parametrize("model_name", ["lm", "bertgcn"])
def test_training_under_accelerate_matches_a_single_process(model_name, tmp_path):
    encoder_directory = Path(save_tiny_encoder(tmp_path / "encoder"))
    encoder_config = json.loads((encoder_directory / "config.json").read_text())
    encoder_config |= {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    (encoder_directory / "config.json").write_text(json.dumps(encoder_config))
    make_corpus()[["id", "title", "text", "label"]].to_csv(tmp_path / "corpus.csv", index=False)
    params = make_test_params(str(encoder_directory)) | {"lm.epochs": 3, "lm.batch_size": 2, "bertgcn.epochs": 1}
    train_arguments = ["-m", "taxograph", "train", "corpus.csv", "-m", model_name]
    train_arguments += [f"-S{key}={value}" for key, value in params.items()]
    launch_arguments = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    launch_arguments += ["--main_process_ip", "127.0.0.1", "--main_process_port", str(find_free_port())]
    environment = os.environ | {"TAXOGRAPH_DEVICE": "cpu", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    for directory, arguments in {"single": train_arguments, "distributed": launch_arguments + train_arguments}.items():
        result = subprocess.run(
            [sys.executable, *arguments, "-o", directory], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        assert result.stdout.count("Trained") == 1
    new_documents = make_corpus(12, seed=1)
    single_model = load_model(tmp_path / "single")
    distributed_model = load_model(tmp_path / "distributed")
    assert (distributed_model.predict(new_documents) == new_documents["label"]).mean() >= 0.75
    # BertGCN's processes synchronize their memory banks only once per epoch, so its probabilities differ.
    if model_name == "lm":
        expected = single_model.predict_proba(new_documents)
        assert distributed_model.predict_proba(new_documents) == pytest.approx(expected, abs=2e-3)
