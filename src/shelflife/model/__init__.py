"""A trained model, its file, and its use on batches."""
