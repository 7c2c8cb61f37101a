"""Selection of the documents to label next and the labels to check."""
