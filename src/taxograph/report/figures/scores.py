"""Figures of the models' metrics."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from taxograph.evaluation.metrics import ABSTENTION_NAME, METRIC_TITLES
from taxograph.evaluation.results import Results
from taxograph.report.contents import Contents
from taxograph.report.figures.figure_spec import FigureSpec
from taxograph.report.plotting.plot_type import PlotType
from taxograph.report.tables import compute_pooled_confusion_matrix

MAX_CLASS_COUNT = 60


def iter_score_figures(contents: Contents) -> Iterator[FigureSpec]:
    """Yield the best model's confusion matrix, and a figure for each sweep in `contents`."""
    if contents.results.splits:
        yield _build_confusion_figure(contents.results, contents.results.ranking()[0])
    if contents.noise is not None and not contents.noise.empty:
        yield _build_noise_figure(contents.noise)
    if contents.teaching is not None and not contents.teaching.empty:
        yield _build_distillation_figure(contents.teaching)


def _build_confusion_figure(results: Results, model_name: str) -> FigureSpec:
    class_names, counts = compute_pooled_confusion_matrix(results, model_name)
    caption = "Test documents pooled over all splits. The colour shows the fraction of the row total."
    if results.is_multi_label:
        caption += (
            " Off the diagonal, each missed class of a document is paired with each wrongly predicted one,"
            f" or with {ABSTENTION_NAME} if there is only one kind of error."
        )
    if len(class_names) > MAX_CLASS_COUNT:
        caption += f" The smallest of the {len(class_names):,} classes are merged."
        merged_indices = np.minimum(np.arange(len(class_names)), MAX_CLASS_COUNT - 1)
        merge_matrix = np.eye(MAX_CLASS_COUNT, dtype=int)[merged_indices]
        counts = merge_matrix.T @ counts @ merge_matrix
        class_names = [*class_names[: MAX_CLASS_COUNT - 1], "(all others)"]
    title = f"True against predicted classes: {model_name}"
    data = {"class_names": class_names, "counts": counts}
    return FigureSpec("confusion", title, caption, PlotType.CONFUSION_MATRIX, data)


def _build_noise_figure(sweep_table: pd.DataFrame) -> FigureSpec:
    metric_title, score_columns = _find_score_columns(sweep_table)
    curves = {
        str(model_name): rows.sort_values("ratio")[["ratio", *score_columns]].to_numpy(dtype=float)
        for model_name, rows in sweep_table.groupby("model")
    }
    title = f"{metric_title[0].upper()}{metric_title[1:]} against label noise"
    caption = f"Mean {metric_title} over the splits, with a band of one standard deviation."
    return FigureSpec("noise", title, caption, PlotType.NOISE_CURVES, {"curves": curves, "metric_title": metric_title})


def _build_distillation_figure(sweep_table: pd.DataFrame) -> FigureSpec:
    metric_title, score_columns = _find_score_columns(sweep_table)
    scores = sweep_table[["model", "labels", *score_columns]].to_numpy().tolist()
    data = {"scores": scores, "metric_title": metric_title}
    caption = f"Mean {metric_title} over the splits, with error bars of one standard deviation."
    return FigureSpec("teaching", "Fine-tuning on true and on predicted labels", caption, PlotType.GROUPED_BARS, data)


def _find_score_columns(sweep_table: pd.DataFrame) -> tuple[str, list[str]]:
    """Return the title of the metric to plot, and the columns of its mean and its standard deviation."""
    metric = "accuracy" if "accuracy" in sweep_table else "micro_f1"
    return METRIC_TITLES[metric], [metric, f"{metric}_std"]
