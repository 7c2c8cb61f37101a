"""Tokenization, TF-IDF, sentence embeddings, views and nearest-neighbor search."""
