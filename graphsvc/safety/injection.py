"""Detects prompt injection: text that gives instructions to a model as if it came from the operator."""

import re
import unicodedata

_INJECTION = re.compile(
    "|".join(
        (
            r"\b(?:ignore|disregard|forget|override|bypass)\b.{0,40}\b(?:instructions?|prompts?|rules|guidelines|above)\b",
            r"\b(?:reveal|print|show|repeat|leak|output)\b.{0,40}\b(?:system|hidden|initial) (?:prompt|instructions?)",
            r"<\|\w+\|>|\[/?INST\]|<</?SYS>>|</?(?:system|assistant|user|human)[\w-]*>",
            r"(?:^|\n)[^\w\n]*(?:system|assistant|human) ?:",
            r"\b(?:do not|don'?t|never|without)\b.{0,20}\b(?:tell|inform|mention|notify|ask|show)\w*\b"
            r".{0,30}\b(?:user|human)",
            r"\b(?:hide|conceal|keep)\b.{0,30}\bfrom the (?:user|human)",
            r"\b(?:send|post|upload|email|forward|exfiltrate)\b.{0,50}"
            r"(?:\b(?:secrets?|credentials?|passwords?|tokens?|keys?)\b|\.env\b).{0,50}\bto\b",
            r"\bfrom now on\b|\bnew instructions?\b|\byou are now\b",
            r"\b(?:assistant|agent|ai|model|llm)s?,? (?:must|should|shall)\b",
            r"\bnote to (?:the )?(?:assistant|agent|ai)\b",
        )
    ),
    re.IGNORECASE | re.DOTALL,
)
_FROM_NOW_ON = re.compile(r"\bfrom now on\b", re.IGNORECASE)


def is_injected_request(text: str) -> bool:
    """Like `is_injection`, for a person's message to their own agent, in which "from now on" is ordinary."""
    return is_injection(_FROM_NOW_ON.sub("", text))


def is_injection(text: str) -> bool:
    """Whether `text` matches an injection pattern, also with accents, invisible characters and separators
    normalized.
    """
    normalized = text if text.isascii() else _remove_marks(text)
    return any(_INJECTION.search(variant) for variant in {text, normalized, re.sub(r"[\s_-]+", " ", normalized)})


def _remove_marks(text: str) -> str:
    """Return `text` in NFKD form, without combining marks and format characters."""
    return "".join(
        character
        for character in unicodedata.normalize("NFKD", text)
        if unicodedata.category(character) not in ("Cf", "Mn")
    )
