"""The stages of a consolidation that precede the miners: from stored turns to projects and summaries."""
