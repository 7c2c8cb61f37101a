"""Code paths for large corpora, tested on small ones by lowering their thresholds."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from click.testing import CliRunner
from synthetic_data import make_corpus

from taxograph import load, train
from taxograph.cli.main import main
from taxograph.corpus.readers import read_corpus, read_corpus_chunks, write_corpus
from taxograph.corpus.table_io import read_sheet
from taxograph.features import approximate_neighbors, neighbors, views
from taxograph.features.encoder import normalize_rows
from taxograph.inference import predictor
from taxograph.models.fusion import kernel_ridge, kernels
from taxograph.models.gnn import sparse_ops


def run_command(command):
    return CliRunner().invoke(main, command, catch_exceptions=False)


def test_landmarks_approximate_a_large_kernel_expansion(monkeypatch):
    rng = np.random.default_rng(0)
    kernel = kernels.KERNELS["embedding, close"]
    basis = normalize_rows(rng.normal(size=(900, 4)).astype(np.float32))
    queries = normalize_rows(rng.normal(size=(50, 4)).astype(np.float32))
    coefficients = rng.normal(size=(900, 3)).astype(np.float32)
    expected = np.exp(kernel.gamma * (queries @ basis.T - 1)) @ coefficients
    monkeypatch.setattr(kernels, "MAX_BASIS_SIZE", 500)
    monkeypatch.setattr(kernels, "LANDMARK_COUNT", 300)
    monkeypatch.setattr(neighbors, "MAX_TRIANGULAR_BLOCK_ROWS", 70)
    expansion = None
    for rows in np.array_split(np.arange(900), 4):
        expansion = kernel.extend_expansion(expansion, basis[rows], coefficients[rows])
    assert len(expansion.basis) == 300
    assert np.abs(expansion.compute_scores(queries) - expected).max() < 0.05 * np.abs(expected).max()


def test_fusion_is_accurate_with_all_approximations_enabled(monkeypatch, tiny_encoder, tmp_path):
    thresholds_by_module = {
        views: {"MAX_VOCABULARY_SAMPLE_SIZE": 100, "MAX_TERMS_PER_DOCUMENT": 40, "CHUNK_SIZE": 70},
        kernels: {"MAX_BASIS_SIZE": 100, "LANDMARK_COUNT": 60},
        neighbors: {"MAX_TRIANGULAR_BLOCK_ROWS": 30},
        kernel_ridge: {"MAX_BLOCK_SIZE": 80},
        approximate_neighbors: {"MAX_EXACT_SEARCH_SIZE": 100},
    }
    for module, thresholds in thresholds_by_module.items():
        for name, value in thresholds.items():
            monkeypatch.setattr(module, name, value)
    model = train(make_corpus(240), params={"features.encoder": tiny_encoder})
    model.save(tmp_path / "model")
    monkeypatch.undo()

    test_corpus = make_corpus(45, seed=1)
    predictions = load(tmp_path / "model").predict(test_corpus)
    assert (predictions["label"] == test_corpus["label"]).mean() > 0.95
    pd.testing.assert_frame_equal(predictions, model.predict(test_corpus))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_chunked_prediction_matches_unchunked_prediction(suffix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train(make_corpus(), "nb").save("model")
    write_corpus(make_corpus(25, seed=1), f"new.{suffix}")
    run_command(f"predict model new.{suffix} -o unchunked.{suffix}")
    monkeypatch.setattr(predictor, "CHUNK_SIZE", 10)
    assert [len(batch) for batch in load("model").predict_batches(f"new.{suffix}")] == [10, 10, 5]
    result = run_command(f"predict model new.{suffix} -o chunked.{suffix}")
    assert "Classified 25 documents" in result.stdout
    pd.testing.assert_frame_equal(read_sheet(f"chunked.{suffix}"), read_sheet(f"unchunked.{suffix}"))


def test_invalid_row_in_the_last_chunk_preserves_the_existing_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(predictor, "CHUNK_SIZE", 10)
    train(make_corpus(), "nb").save("model")
    write_corpus(make_corpus(25, seed=1), "new.jsonl")
    run_command("predict model new.jsonl -o predictions.csv")
    original_bytes = (tmp_path / "predictions.csv").read_bytes()
    with (tmp_path / "new.jsonl").open("a") as file:
        file.write("{invalid\n")
    assert "line 26" in run_command("predict model new.jsonl -o predictions.csv").stderr
    assert (tmp_path / "predictions.csv").read_bytes() == original_bytes


def test_generated_ids_are_independent_of_the_chunk_size(tmp_path):
    rows = ["Editorial,Ann Ash", "One,Bo Birch", "Two,Bo Birch", "Editorial,Cy Cedar"]
    (tmp_path / "new.csv").write_text("\n".join(["title,authors", *rows]))
    chunked_corpus = pd.concat(read_corpus_chunks(tmp_path / "new.csv", rows=3))
    assert chunked_corpus["id"].tolist() == read_corpus(tmp_path / "new.csv")["id"].tolist()


@pytest.mark.parametrize("density", [0, 0.02, 0.5])
def test_segmented_sparse_product_matches_scipy(density, monkeypatch):
    monkeypatch.setattr(sparse_ops, "MAX_SEGMENT_LENGTH_BY_DEVICE", {"cpu": 4})
    matrix = sp.random_array((30, 20), density=density, rng=0, format="csr")
    dense = torch.rand(20, 5)
    actual = sparse_ops.CsrOperator(matrix, torch.device("cpu")).matmul(dense)
    assert actual.numpy() == pytest.approx(matrix @ dense.numpy(), abs=1e-5)


def test_shuffled_product_and_blockwise_gradient_match_scipy(monkeypatch):
    monkeypatch.setattr(sparse_ops, "ROWS_PER_BLOCK", 70)
    for name in ("MIN_BLOCK_ENTRIES_PER_COLUMN", "MIN_ENTRIES_TO_SHUFFLE", "MIN_MEAN_ROW_LENGTH_TO_SHUFFLE"):
        monkeypatch.setattr(sparse_ops, name, 0)
    matrix = sp.random_array((300, 20), density=0.05, rng=0, format="csr")
    weight = torch.rand(20, 5, requires_grad=True)
    output_gradient = torch.rand(300, 5)
    product = sparse_ops.DeviceMatrix(matrix, torch.device("cpu")) @ weight
    product.backward(output_gradient)
    assert product.detach().numpy() == pytest.approx(matrix @ weight.detach().numpy(), abs=1e-5)
    assert weight.grad.numpy() == pytest.approx(matrix.T @ output_gradient.numpy(), abs=1e-5)
