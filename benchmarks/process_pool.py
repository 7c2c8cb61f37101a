"""Compare the local process pool with `joblib.Parallel` on the fits of `taxograph compare`.

    python benchmarks/process_pool.py [DATA]

Each measurement runs in a new process, as a command or a pipeline stage does.
"""

import subprocess
import sys
import time

import joblib

MODEL_SETS = {
    "gnn": ["gcn@co_author", "sage@co_author", "gin@co_author", "tagcn@co_author"],
    "classic": ["nb", "svm", "rf", "gb"],
}
REPEAT_COUNT = 2


def run_with_joblib(function, shared, tasks, process_count):
    parallel = joblib.Parallel(process_count, return_as="generator")
    return parallel(joblib.delayed(function)(shared, task) for task in tasks)


def run_comparison(data, model_set, executor):
    import taxograph
    from taxograph.utils import parallel

    if executor == "joblib":
        parallel.run_locally = run_with_joblib
    taxograph.compare(data, MODEL_SETS[model_set])


def measure_seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, __file__, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    if len(sys.argv) == 4:
        run_comparison(*sys.argv[1:])
        return
    data = sys.argv[1] if len(sys.argv) > 1 else "data/sample.csv"
    for model_set in MODEL_SETS:
        pool_seconds = min(measure_seconds(data, model_set, "pool") for _ in range(REPEAT_COUNT))
        joblib_seconds = min(measure_seconds(data, model_set, "joblib") for _ in range(REPEAT_COUNT))
        ratio = joblib_seconds / pool_seconds
        print(f"{model_set}: pool {pool_seconds:.1f} s, joblib {joblib_seconds:.1f} s, ratio {ratio:.2f}")


if __name__ == "__main__":
    main()
