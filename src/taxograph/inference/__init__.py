"""Prediction with a trained model, and retrieval of similar labeled documents."""
