"""Withhold classes of 20NG from training, and count those that `discover` proposes.

    python benchmarks/discovery.py --seed 0 --seed 1 --seed 2

Half of a random sample trains, without its documents of the withheld classes. `discover` gets the other half, without
labels. A class is recovered if more than half of a proposal's documents belong to it. The constants of
`class_discovery` were chosen on the seeds from 100 upward.
"""

import click
import numpy as np
import pandas as pd

import taxograph


def draw_task(corpus: pd.DataFrame, seed: int, size: int, withheld_count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training documents, and the other half of a sample of `size` documents."""
    sample = corpus.drop(columns="split").sample(size, random_state=seed)
    withheld_classes = np.random.default_rng(seed).permutation(sorted(set(corpus["label"])))[:withheld_count]
    training = sample[: size // 2]
    return training[~training["label"].isin(withheld_classes)], sample[size // 2 :]


@click.command()
@click.option("--seed", "seeds", multiple=True, default=[0], help="The draw of the documents and withheld classes.")
@click.option("--size", default=3000, help="The number of documents.")
@click.option("--withheld", "withheld_count", default=5, help="The number of withheld classes.")
@click.option("--encoder", default="minishlab/potion-base-32M")
def main(seeds: tuple[int, ...], size: int, withheld_count: int, encoder: str) -> None:
    corpus = taxograph.load_corpus("20ng")
    for seed in seeds:
        training, pool = draw_task(corpus, seed, size, withheld_count)
        withheld_classes = set(pool["label"]) - set(training["label"])
        filer = taxograph.train(training, params={"features.encoder": encoder})
        proposals = taxograph.discover(filer, pool.drop(columns="label"))
        true_labels = pool.set_index("id")["label"]
        recovered_classes = set()
        for proposal in proposals:
            shares = true_labels[list(proposal.document_ids)].value_counts(normalize=True)
            top_class = shares.index[0]
            is_withheld = top_class in withheld_classes
            if is_withheld and shares.iloc[0] > 0.5:
                recovered_classes.add(top_class)
            kind = "withheld" if is_withheld else "known"
            click.echo(f"  {proposal.name:<32}{proposal.size:>5}  {shares.iloc[0]:.0%} {top_class} ({kind})")
        missed_classes = sorted(withheld_classes - recovered_classes)
        click.echo(
            f"seed {seed}: {len(recovered_classes)} of {len(withheld_classes)} recovered by {len(proposals)} "
            f"proposals; missed {missed_classes}"
        )


if __name__ == "__main__":
    main()
