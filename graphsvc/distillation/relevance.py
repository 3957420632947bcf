"""Ranks rules and the lines of instruction files by their similarity to a job's evidence."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain

from graphsvc.analysis.text_normalization import extract_terms

CLOSEST_TEXT_COUNT = 3


def build_relevance_measure(texts: Sequence[str]) -> Callable[[str], float]:
    """Return a function that scores a text by the rare terms that it shares with its closest `texts`."""
    term_sets = list(map(extract_terms, set(texts)))
    frequencies = Counter(chain.from_iterable(term_sets))
    weights = {term: math.log(1 + len(term_sets) / frequency) for term, frequency in frequencies.items()}

    def measure_relevance(text: str) -> float:
        terms = extract_terms(text)
        scores = (
            math.fsum(map(weights.__getitem__, shared)) * len(shared) / math.sqrt((len(terms) + 5) * (len(other) + 5))
            for other in term_sets
            if (shared := terms & other)
        )
        return sum(heapq.nlargest(CLOSEST_TEXT_COUNT, scores))

    return measure_relevance
