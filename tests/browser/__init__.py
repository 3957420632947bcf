"""A package, so that its tests can share one Chromium through a package-scoped fixture."""
