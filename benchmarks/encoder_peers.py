"""Fine-tuning and embedding time per document, relative to common implementations. Requires an idle machine.

python benchmarks/encoder_peers.py [JOB]...

Slower implementations are timed on fewer documents. On a GPU, the embedding job uses entire corpora.
"""

import os
import tempfile
import time
from unittest import mock

import numpy as np
import torch
import transformers
from timing import make_comparison_command, measure_seconds
lazy from sentence_transformers import SentenceTransformer

from taxograph.config.presets import get_paper_preset
from taxograph.config.schema import parse_config
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.schema import join_title_and_text
from taxograph.corpus.sources import load_collection
from taxograph.features.encoder import Encoder, normalize_rows
from taxograph.features.pretrained import resolve_model_id
from taxograph.models.lm.network import SequenceClassifier
from taxograph.models.lm.training import run_epoch
from taxograph.models.lm.training_module import TrainingModule
from taxograph.models.training_data import TrainingData

MODEL_ID = resolve_model_id("roberta-base")
CLASS_NAMES = ("0", "1")
BATCH_SIZE = 32
EPOCH_DOCUMENT_COUNT = 960
TRAINER_DOCUMENT_COUNT = 96
# Each case is (encoder, dataset, document count on a CPU).
EMBEDDING_CASES = (("minilm", "mr", 3000), ("minilm", "ohsumed", 400), ("mpnet", "ohsumed", 100))


def sample_texts(dataset, count):
    """Return `count` random texts of `dataset`, or all of them if `count` is None."""
    shuffled_corpus = load_collection(dataset).corpus.sample(frac=1, random_state=0)
    return join_title_and_text(shuffled_corpus)[:count]


def measure_taxograph_training(texts):
    """Return the seconds per document of one fine-tuning epoch on `texts`."""
    classifier = SequenceClassifier(MODEL_ID, len(CLASS_NAMES), parse_config(get_paper_preset("mr")).lm)
    documents = classifier.tokenize_texts(texts)
    module = TrainingModule(classifier, documents)
    labels = LabelMatrix.from_class_indices(np.arange(len(texts)) % len(CLASS_NAMES), CLASS_NAMES)
    with classifier.prune_vocabulary(documents):
        optimizer = module.build_optimizer()

        def train_epoch(document_count):
            data = TrainingData(None, labels, np.arange(document_count), np.arange(0))
            run_epoch(module, optimizer, data, epoch=0, seed=0)

        train_epoch(BATCH_SIZE)  # Warmup.
        return measure_seconds(lambda: train_epoch(len(texts)), 1) / len(texts)


def compare_fine_tuning():
    texts = sample_texts("mr", EPOCH_DOCUMENT_COUNT)
    taxograph_seconds = measure_taxograph_training(texts)

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL_ID)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL_ID).train()
    optimizer = torch.optim.Adam(model.parameters(), 2e-5)

    def run_padded_step(size):
        batch = tokenizer(texts[:size], padding="max_length", max_length=128, truncation=True, return_tensors="pt")
        model(**batch, labels=torch.arange(size) % len(CLASS_NAMES)).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    run_padded_step(2)  # Warmup.
    padded_seconds = measure_seconds(lambda: run_padded_step(BATCH_SIZE), 1) / BATCH_SIZE
    yield "float32 padded to 128", padded_seconds, taxograph_seconds

    trainer_texts = texts[:TRAINER_DOCUMENT_COUNT]
    examples = [tokenizer(text) | {"label": index % len(CLASS_NAMES)} for index, text in enumerate(trainer_texts)]
    with tempfile.TemporaryDirectory() as directory:
        arguments = transformers.TrainingArguments(directory, num_train_epochs=1, save_strategy="no", report_to="none")
        trainer = transformers.Trainer(model, arguments, train_dataset=examples, processing_class=tokenizer)
        yield "the Trainer's defaults", measure_seconds(trainer.train, 1) / len(examples), taxograph_seconds


def measure_encoding(encoder, texts):
    """Return the embeddings of `texts`, and the seconds per text with a loaded model and an empty cache."""
    with tempfile.TemporaryDirectory() as cache_directory, mock.patch.dict(os.environ, TAXOGRAPH_CACHE=cache_directory):
        encoder.encode(["warmup"])
        start_time = time.perf_counter()
        embeddings = encoder.encode(texts)
        return embeddings, (time.perf_counter() - start_time) / len(texts)


def compare_embedding():
    for encoder_name, dataset, cpu_document_count in EMBEDDING_CASES:
        texts = sample_texts(dataset, None if torch.cuda.is_available() else cpu_document_count)
        encoder = Encoder.from_config(parse_config({"features.encoder": encoder_name}).features)
        peer_embeddings, peer_seconds = measure_encoding(SentenceTransformer(encoder.model_id), texts)
        embeddings, taxograph_seconds = measure_encoding(encoder, texts)
        mean_cosine = (embeddings * normalize_rows(peer_embeddings)).sum(axis=1).mean()
        peer_name = f"sentence-transformers, {encoder_name} on {dataset} (mean cosine {mean_cosine:.4f})"
        yield peer_name, peer_seconds, taxograph_seconds


main = make_comparison_command({"fine_tuning": compare_fine_tuning, "embedding": compare_embedding})

if __name__ == "__main__":
    main()
