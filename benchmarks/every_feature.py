"""Time and peak memory of every feature through the command line, Python and DVC. Requires an idle machine.

    python benchmarks/every_feature.py DATA --size 100 --size 2000 --stub-encoder

DATA is any labeled corpus. A larger size is synthesized by splicing documents, so accuracy is not meaningful.
90% of the documents keep their labels, and `predict` classifies a tenth as many new documents.
The DVC interface runs the models of a new project; options such as `--set models.lm=[lm]` add others.
Each interface starts with an empty cache, which its `embed` job fills for the later jobs.
The Python jobs share one process. Memory is the total resident size of a job's processes.
"""

import contextlib
import functools
import itertools
import os
import re
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
import psutil
from stubs import make_corpus_of_size, make_spliced_documents, save_stub_encoder

import taxograph
from taxograph.config.model_spec import FAMILY_BY_ARCHITECTURE, GRAPH_TYPES
from taxograph.config.overrides import parse_assignments
from taxograph.config.schema import parse_config
from taxograph.corpus.readers import write_corpus
from taxograph.graphs.registry import GRAPH_COLUMNS, find_missing_column
from taxograph.report.loading import build_contents_from_data
from taxograph.report.page import write_report

TRAINING_CSV = "training.csv"
TRAINING_PARQUET = "training.parquet"
NEW_PARQUET = "new.parquet"
PROJECT_DIRECTORY = "project"
MEMORY_POLL_SECONDS = 0.1


def iter_model_names(graph_types):
    """Yield every model: the GCN on each graph of the first paper, and each other GNN on one graph."""
    default_graph_type = "co_category" if "co_category" in graph_types else "knn"
    graph_types_by_architecture = {
        "gcn": [graph_type for graph_type in graph_types if graph_type in (*GRAPH_COLUMNS, "word_doc")],
        "gat": ["knn"],
    }
    for architecture, family in FAMILY_BY_ARCHITECTURE.items():
        if family != "gnn":
            yield architecture
            continue
        for graph_type in graph_types_by_architecture.get(architecture, [default_graph_type]):
            yield f"{architecture}@{graph_type}"


def run_command(*command, directory="."):
    """Return the standard output of `command`. If it fails, raise InputError with its last error line."""
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if result.returncode:
        message = result.stderr.strip() or f"exit status {result.returncode}"
        raise taxograph.InputError(message.splitlines()[-1])
    return result.stdout


def iter_command_jobs(graph_types, assignments):
    def make_job(*arguments):
        return functools.partial(run_command, "taxograph", *arguments)

    options = [f"--set={assignment}" for assignment in assignments]
    yield "import", make_job("import", TRAINING_CSV, "-o", "imported.parquet")
    yield "embed", make_job("graph", TRAINING_PARQUET, "--kind", "knn", *options)
    for graph_type in graph_types:
        yield f"graph {graph_type}", make_job("graph", TRAINING_PARQUET, "--kind", graph_type, *options)
    for name in iter_model_names(graph_types):
        yield f"train {name}", make_job("train", TRAINING_PARQUET, "--model", name, "-o", name, *options)
        yield f"predict {name}", make_job("predict", name, NEW_PARQUET, "-o", f"{name}.csv")
    yield "audit", make_job("audit", TRAINING_PARQUET, *options)
    yield "report", make_job("report", TRAINING_PARQUET, "-o", "report", *options)


def iter_python_jobs(graph_types, assignments):
    config = parse_config(parse_assignments(assignments))

    def build_report():
        write_report(build_contents_from_data(TRAINING_PARQUET, ("fusion", "svm", "nb"), config), Path("report"))

    yield "import", lambda: taxograph.load_corpus(TRAINING_CSV)
    yield "embed", lambda: taxograph.build_graph(TRAINING_PARQUET, "knn", config)
    for graph_type in graph_types:
        yield f"graph {graph_type}", functools.partial(taxograph.build_graph, TRAINING_PARQUET, graph_type, config)
    for name in iter_model_names(graph_types):
        yield f"train {name}", lambda name=name: taxograph.train(TRAINING_PARQUET, name, config).save(name)
        yield f"predict {name}", lambda name=name: taxograph.load(name).predict(NEW_PARQUET)
    yield "audit", lambda: taxograph.audit(TRAINING_PARQUET, config)
    yield "report", build_report


def iter_dvc_jobs(_graph_types, assignments):
    """Yield a job for each stage of a new project. A job includes any upstream stage that has not run yet."""
    options = [f"--set={assignment}" for assignment in assignments]
    run_command("taxograph", "init", PROJECT_DIRECTORY, "--data", TRAINING_PARQUET, *options)
    run_dvc = functools.partial(run_command, "dvc", directory=PROJECT_DIRECTORY)
    for stage in run_dvc("stage", "list", "--name-only").split():
        yield f"stage {stage}", functools.partial(run_dvc, "repro", stage)
    yield "stage (all up to date)", functools.partial(run_dvc, "repro")


JOB_ITERATORS = {"command": iter_command_jobs, "python": iter_python_jobs, "dvc": iter_dvc_jobs}


def get_resident_bytes(include_current_process):
    current_process = psutil.Process()
    processes = current_process.children(recursive=True)
    if include_current_process:
        processes.append(current_process)
    total_bytes = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total_bytes += process.memory_info().rss
    return total_bytes


def measure_job(job, *, include_current_process):
    """Run `job`, and return its time in seconds and its peak resident memory in gigabytes."""
    memory_samples = []
    finished = threading.Event()

    def record_memory():
        while not finished.wait(MEMORY_POLL_SECONDS):
            memory_samples.append(get_resident_bytes(include_current_process))

    threading.Thread(target=record_memory, daemon=True).start()
    start_time = time.perf_counter()
    try:
        job()
    finally:
        finished.set()
    seconds = time.perf_counter() - start_time
    memory_samples.append(get_resident_bytes(include_current_process))
    return seconds, max(memory_samples) / 1e9


def write_input_files(source_corpus, size):
    """Write the training corpus and the new documents to the working directory."""
    corpus = make_corpus_of_size(source_corpus, size)
    is_labeled = np.arange(size) < size * 9 // 10
    corpus = corpus.assign(label=corpus["label"].where(is_labeled, ""))
    write_corpus(corpus, TRAINING_CSV)
    write_corpus(corpus, TRAINING_PARQUET)
    write_corpus(make_spliced_documents(source_corpus, size // 10, seed=1).assign(label=""), NEW_PARQUET)


def make_stub_assignments(assignments, directory):
    """Return assignments that replace both configured encoders with stubs saved in `directory`."""
    config = parse_config(parse_assignments(assignments))
    encoder_names = {"features.encoder": config.features.encoder, "lm.model": config.lm.model}
    return tuple(f"{key}={save_stub_encoder(name, directory)}" for key, name in encoder_names.items())


@click.command()
@click.argument("data")
@click.option("--size", "sizes", multiple=True, type=int, default=[100, 2000, 20000], show_default=True)
@click.option("--interface", "interfaces", multiple=True, type=click.Choice(JOB_ITERATORS), default=list(JOB_ITERATORS))
@click.option("--skip", "skip_pattern", metavar="PATTERN", default="^$", help="Skip the jobs whose names match.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE")
@click.option("--stub-encoder", is_flag=True, help="Use the encoders' token embeddings without their layers.")
@click.option("--shared-cache", type=Path, metavar="DIRECTORY", help="Share embeddings between interfaces and runs.")
def main(data, sizes, interfaces, skip_pattern, assignments, stub_encoder, shared_cache):
    shared_directory = shared_cache or click.get_current_context().with_resource(tempfile.TemporaryDirectory())
    shared_directory = Path(shared_directory).resolve()
    (shared_directory / "embeddings").mkdir(parents=True, exist_ok=True)
    if stub_encoder:
        assignments += make_stub_assignments(assignments, shared_directory)
    source_corpus = taxograph.load_corpus(data).drop(columns="split", errors="ignore")
    graph_types = [graph_type for graph_type in GRAPH_TYPES if not find_missing_column(graph_type, source_corpus)]
    rows = []
    for size, interface in itertools.product(sizes, interfaces):
        with tempfile.TemporaryDirectory() as working_directory, contextlib.chdir(working_directory):
            cache_directory = Path(working_directory, "cache")
            os.environ["TAXOGRAPH_CACHE"] = str(cache_directory)
            os.environ["DVC_SITE_CACHE_DIR"] = str(cache_directory)
            if shared_cache:
                cache_directory.mkdir()
                (cache_directory / "embeddings").symlink_to(shared_directory / "embeddings")
            write_input_files(source_corpus, size)
            for job_name, job in JOB_ITERATORS[interface](graph_types, assignments):
                if re.search(skip_pattern, job_name):
                    continue
                try:
                    seconds, gigabytes = measure_job(job, include_current_process=interface == "python")
                    result = f"{seconds:.1f} s, {gigabytes:.1f} GB"
                except taxograph.InputError as error:
                    click.echo(f"{job_name}: {error}", err=True)
                    result = "failed"
                click.echo(f"{size} {interface} {job_name}: {result}", err=True)
                rows.append({"documents": size, "interface": interface, "job": job_name, "result": result})
    table = pd.DataFrame(rows).pivot_table("result", "job", ["documents", "interface"], "first", sort=False)
    click.echo(table.fillna("").to_string())


if __name__ == "__main__":
    main()
