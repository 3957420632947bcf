"""Creates the optional embedding and language models that the settings name."""

from graphsvc.config.settings import Settings
from graphsvc.domain.errors import InvalidInputError
from graphsvc.llm.client import LanguageModel
from graphsvc.llm.embeddings import SentenceModel

DAILY_TOKENS, TIMEOUT_SECONDS = 500_000, 60


class ModelRegistry:
    def __init__(self, settings: Settings) -> None:
        self.embedding_model = SentenceModel(settings.embeddings, settings.cache) if settings.embeddings else None
        self.daily_token_limit = _parse_integer_setting("MODEL_DAILY_TOKENS", settings.model_daily_tokens, DAILY_TOKENS)
        seconds = _parse_integer_setting("MODEL_TIMEOUT", settings.model_timeout, TIMEOUT_SECONDS)
        self.cheap = LanguageModel(settings.cheap_model, seconds) if settings.cheap_model else None
        self.strong = LanguageModel(settings.strong_model, seconds) if settings.strong_model else None


def _parse_integer_setting(variable: str, text: str | None, default: int) -> int:
    if text and not text.isdecimal():
        raise InvalidInputError(f"GRAPHSVC_{variable} must be a whole number, got {text!r}.")
    return int(text or default)
