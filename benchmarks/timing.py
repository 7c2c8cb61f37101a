"""Timing and command-line utilities for the benchmarks that compare Taxograph with other libraries."""

import time

import click
import numpy as np
import torch


def measure_seconds(function, repeat_count=5):
    """Return the median wall-clock time of `function()`. If `repeat_count` exceeds 1, an untimed call comes first."""
    if repeat_count > 1:
        _time_call(function)
    return float(np.median([_time_call(function) for _ in range(repeat_count)]))


def make_comparison_command(jobs):
    """Create a command that runs the selected `jobs`, or all of them, and prints the time ratios.

    Parameters
    ----------
    jobs : dict
        Generator functions by job name. Each yields tuples of (peer name, peer's seconds, Taxograph's seconds).
    """

    @click.command()
    @click.argument("job_names", nargs=-1, type=click.Choice(jobs))
    def run_jobs(job_names):
        for job_name in job_names or jobs:
            for peer_name, peer_seconds, taxograph_seconds in jobs[job_name]():
                ratio = peer_seconds / taxograph_seconds
                click.echo(
                    f"{job_name}: {taxograph_seconds:.4g} s; {peer_name}: {peer_seconds:.4g} s; ratio {ratio:.1f}"
                )

    return run_jobs


def _time_call(function):
    start_time = time.perf_counter()
    function()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start_time
