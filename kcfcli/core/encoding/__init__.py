"""Fisher vectors and the classifier: rows in, vectors and labels out."""
