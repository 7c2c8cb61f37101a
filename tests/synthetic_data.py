"""A small synthetic corpus and a tiny encoder, so that tests need no download."""

import string
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
TOPICS = {
    "birds": ["wing", "feather", "nest", "beak", "song", "egg", "flock", "perch"],
    "ships": ["hull", "sail", "anchor", "harbour", "deck", "mast", "keel", "cargo"],
    "stars": ["orbit", "comet", "galaxy", "nebula", "planet", "light", "dust", "moon"],
}
NOISE_WORDS = ["study", "new", "large", "small", "review", "method", "old", "first", "result", "field", "long", "open"]
CATEGORIES = ["cs.CL", "cs.AI", "cs.LG", "cs.IR"]


def make_corpus(size=60, seed=0):
    """Return `size` documents in three classes. Words and authors predict the class; categories are random."""
    rng = np.random.default_rng(seed)
    rows = []
    for index in range(size):
        label = list(TOPICS)[index % 3]
        words = [*rng.choice(TOPICS[label], 5), *rng.choice(NOISE_WORDS, rng.integers(3, 9))]
        rows.append(
            {
                "id": f"{seed}-{index}",
                "title": f"{rng.choice(NOISE_WORDS)} {rng.choice(TOPICS[label])}",
                "text": " ".join(rng.permutation(words)),
                "label": label,
                "authors": sorted({f"Author {label[1].upper()}{number}" for number in rng.integers(0, 8, 2)}),
                "categories": sorted(map(str, rng.choice(CATEGORIES, 2, replace=False))),
            }
        )
    return pd.DataFrame(rows)


def make_multi_label_corpus(size=60, seed=0):
    """Like `make_corpus`, but a quarter of the documents have two topics and a tenth none. Return their lists too."""
    corpus = make_corpus(size, seed)
    label_lists = [[label] for label in corpus["label"]]
    source = make_corpus(size + 1, seed + 100)
    for index in range(0, size, 4):
        corpus.loc[index, "text"] += " " + source["text"][index + 1]
        label_lists[index] = sorted([*label_lists[index], source["label"][index + 1]])
    for index in range(5, size, 10):
        corpus.loc[index, ["title", "text"]] = ["", " ".join(np.roll(NOISE_WORDS, index + seed)[:7])]
        corpus.at[index, "authors"] = ["Author Z"]
        label_lists[index] = []
    return corpus.assign(label=["; ".join(names) or "(no class)" for names in label_lists]), label_lists


def save_tiny_encoder(directory):
    """Save a one-layer BERT with seeded random weights in `directory`, and return its path."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    special_tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "."]
    characters = string.ascii_lowercase + string.digits
    words = [*TOPICS, *(word for topic in TOPICS.values() for word in topic), *NOISE_WORDS]
    vocabulary = [*special_tokens, *words, *characters, *("##" + character for character in characters)]
    BertTokenizer(vocab={token: index for index, token in enumerate(vocabulary)}).save_pretrained(directory)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = BertConfig(vocab_size=len(vocabulary), max_position_embeddings=64, **sizes)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        BertModel(config).save_pretrained(directory)
    return str(directory)


def make_test_params(encoder):
    """Return settings under which every model fits the synthetic corpus in about a second."""
    return {
        "features.encoder": encoder,
        "features.precision": "float32",
        "gnn.hidden": 16,
        "gnn.epochs": 60,
        "lm.model": encoder,
        "lm.precision": "float32",
        "lm.lr": 3e-3,
        "lm.epochs": 15,
        "bertgcn.hidden": 16,
        "bertgcn.graph_lr": 0.02,
        "bertgcn.epochs": 10,
    }
