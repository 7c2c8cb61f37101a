"""Classification accuracy of Taxograph's bfloat16 embeddings and of sentence-transformers' default embeddings.

python benchmarks/embedding_accuracy.py DATA... --size 2000 --set features.encoder=minilm

The score is the cross-validated accuracy of a logistic regression. Without hardware support, bfloat16 is slow.
"""

import click
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedKFold, cross_val_score
from stubs import make_corpus_of_size

from taxograph import load_corpus
from taxograph.config.overrides import parse_assignments
from taxograph.config.schema import parse_config
from taxograph.corpus.schema import join_title_and_text
from taxograph.features.encoder import Encoder, normalize_rows


def compute_accuracy(embeddings, labels):
    folds = RepeatedKFold(n_splits=5, n_repeats=5, random_state=0)
    return cross_val_score(LogisticRegression(alpha=0.1), embeddings, labels, cv=folds).mean()


@click.command()
@click.argument("datasets", nargs=-1, required=True)
@click.option("--size", "max_size", default=2000, show_default=True, help="The maximum documents per dataset.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE")
def main(datasets, max_size, assignments):
    config = parse_config({"features.precision": "bfloat16"} | parse_assignments(assignments))
    encoder = Encoder.from_config(config.features)
    peer_encoder = SentenceTransformer(encoder.model_id)
    for dataset in datasets:
        corpus = load_corpus(dataset)
        corpus = make_corpus_of_size(corpus, min(max_size, len(corpus)))
        texts = join_title_and_text(corpus)
        embeddings = encoder.encode(texts)
        peer_embeddings = peer_encoder.encode(texts)
        accuracy = compute_accuracy(embeddings, corpus["label"])
        peer_accuracy = compute_accuracy(peer_embeddings, corpus["label"])
        mean_cosine = (embeddings * normalize_rows(peer_embeddings)).sum(axis=1).mean()
        click.echo(
            f"{dataset}, {len(corpus):,} documents: Taxograph {accuracy:.1%}, "
            f"sentence-transformers {peer_accuracy:.1%}, mean cosine {mean_cosine:.4f}"
        )


if __name__ == "__main__":
    main()
