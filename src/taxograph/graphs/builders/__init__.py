"""Graph builders. Each module builds a graph from a corpus and computes the edges of new documents."""
