"""The value types and pure functions that all features share."""
