"""The ASReview worker of screening.py. It runs in a separate environment and does not import Taxograph.

It reads one JSON request from standard input, and prints one JSON line per result.
"""

import json
import statistics
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from asreview import ActiveLearningCycle, Simulate
from asreview.models.models import get_ai_config


def make_cycle(model_name):
    """Return ASReview's u4, or u5. Release 3.0 lacks u5, which differs from u4 in C and the class ratio."""
    settings = get_ai_config("elas_u4")["value"]
    if model_name == "u5":
        classifier_param = {**settings.classifier_param, "C": 0.024}
        settings = replace(settings, classifier_param=classifier_param, balancer_param={"ratio": 9.242})
    return ActiveLearningCycle.from_meta(settings)


def simulate_review(features, labels, model_name, prior_indices, batch_fraction):
    """Return the row indices that ASReview reads after the priors, up to the last include."""
    cycle = make_cycle(model_name)
    cycle.n_query = lambda results: max(int(batch_fraction * len(results)), 1)
    simulation = Simulate(features, labels, cycle, skip_transform=True, print_progress=False)
    simulation.label(prior_indices)
    simulation.review()
    return simulation._results["record_id"].astype(int).tolist()[len(prior_indices) :]


def time_answers(features, labels, answer_count, repeat_count):
    """Return the mean CPU seconds of a refit and a ranking, as in `Simulate.review` but without its bookkeeping."""
    cycle = make_cycle("u4")
    durations = []
    for labeled_count in range(answer_count - repeat_count, answer_count):
        start_time = time.process_time()
        cycle.fit(features[:labeled_count], labels[:labeled_count])
        cycle.rank(features[np.arange(labeled_count, len(labels))])
        durations.append(time.process_time() - start_time)
    return statistics.mean(durations)


def main():
    request = json.load(sys.stdin)
    features = make_cycle("u4").transform(pd.DataFrame(request["records"]))
    labels = np.array(request["labels"])
    job = {"simulate": simulate_review, "time": time_answers}[request["job"]]
    for arguments in request["arguments"]:
        print(json.dumps(job(features, labels, **arguments)), flush=True)


if __name__ == "__main__":
    main()
