"""Accuracy on the second paper's corpora, with the published settings and one seed.

python benchmarks/second_paper.py gcn@word_doc 20ng r8 r52 ohsumed mr
python benchmarks/second_paper.py lm,bertgcn r52 --set lm.model=minilm
python benchmarks/second_paper.py bertgcn r8 --set lm.model=minilm --sweep bertgcn.lambda=0.3,0.7,1

A sweep prints only validation accuracy. `bertgcn` reuses the checkpoint of an earlier `lm` or `bertgcn` run, in
which case its time excludes fine-tuning. Memory is the peak since the process started.
"""

import itertools
import resource
import time

import click
import torch

from taxograph import compare
from taxograph.config.overrides import parse_assignments
from taxograph.config.presets import get_paper_preset


def expand_sweep(sweep):
    """Convert `KEY=A,B` to one list of assignments per value. Without a sweep, the result is one empty list."""
    if not sweep:
        return [[]]
    key, _, values = sweep.partition("=")
    return [[f"{key}={value}"] for value in values.split(",")]


@click.command()
@click.argument("models")
@click.argument("datasets", nargs=-1, required=True)
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE")
@click.option("--sweep", metavar="KEY=A,B")
def main(models, datasets, assignments, sweep):
    for dataset, model_name, sweep_assignments in itertools.product(datasets, models.split(","), expand_sweep(sweep)):
        params = get_paper_preset(dataset) | {"split.seeds": 1} | parse_assignments([*assignments, *sweep_assignments])
        start_time = time.perf_counter()
        start_cpu_time = time.process_time()
        results = compare(dataset, model_name, params)
        scores = results.summary()[model_name]
        [prediction] = results.predictions[model_name]
        fields = [
            f"{dataset:8} {model_name:14}",
            sweep_assignments[0] if sweep else f"test {scores['accuracy']:.2f}",
            f"validation {scores['validation_accuracy']:.2f}",
            f"{len(prediction.history)} epochs",
            f"{time.perf_counter() - start_time:.0f} s, CPU {time.process_time() - start_cpu_time:.0f} s",
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB",
        ]
        if torch.cuda.is_available():
            fields.append(f"GPU {torch.cuda.max_memory_allocated() / 2**30:.2f} GB")
        click.echo("  ".join(fields))


if __name__ == "__main__":
    main()
