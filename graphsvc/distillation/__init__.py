"""Distillation: bounded jobs that a model answers, and the verification of its answers."""
