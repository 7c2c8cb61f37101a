"""The `experiment` command."""

import click
lazy from tabulate import tabulate

from taxograph.cli.options import add_config_options, add_json_option
lazy from taxograph.config.schema import Config
lazy from taxograph.corpus.datasets import SURVEYS
lazy from taxograph.corpus.sources import get_dataset_name, load_collection
lazy from taxograph.evaluation import sweeps


@click.command("experiment")
@click.argument("name", type=click.Choice(["graphs", "noise", "teaching"]))
@click.argument("data")
@click.option(
    "--model", "-m", "model_names", multiple=True, help="A model; for graphs, an architecture such as gcn. Repeatable."
)
@click.option("--remove", "removals", multiple=True, metavar="A,B", help="For graphs: categories to remove together.")
@add_json_option
@add_config_options
def run_experiment(
    name: str, data: str, model_names: tuple[str, ...], removals: tuple[str, ...], as_json: bool, config: Config
) -> None:
    """Run one of the first paper's sweeps on DATA.

    \b
    graphs    four GNNs on each graph, and with categories removed (Table 2)
    noise     accuracy by the fraction of corrupted training labels (Figure 9)
    teaching  fine-tuning on true labels and on a GCN's predictions (Figure 10)
    """
    labeled_corpus = load_collection(data, config)
    if name == "graphs":
        category_sets = [[category.strip() for category in removal.split(",")] for removal in removals]
        if not category_sets and get_dataset_name(data) == SURVEYS:
            category_sets = sweeps.PAPER_REMOVALS
        table = sweeps.run_graph_sweep(labeled_corpus, config, model_names or sweeps.GNN_ARCHITECTURES, category_sets)
    elif name == "noise":
        table = sweeps.run_noise_sweep(labeled_corpus, config, model_names)
    else:
        table = sweeps.run_distillation_sweep(labeled_corpus, config, model_names or ("lm",))

    if as_json:
        click.echo(table.to_json(orient="records", indent=2))
    else:
        click.echo(tabulate(table.to_dict("records"), "keys", floatfmt=".1f"))
