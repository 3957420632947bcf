"""PITFALLS jobs: a model explains recurring failures, and says what to do about them."""
