"""The summary of a period, assembled from the other features."""
