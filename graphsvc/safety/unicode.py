"""Makes strings encodable as UTF-8."""


def replace_surrogates(text: str) -> str:
    """Join surrogate pairs, and replace each lone surrogate with U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
