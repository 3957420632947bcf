"""Sends every language model request through a reply cache and the tenant's daily token limit."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from msgspec.structs import replace

from graphsvc.domain.errors import ModelFailedError, NoModelError
from graphsvc.domain.ids import compute_content_id
from graphsvc.llm.client import MAX_REPLY_TOKENS, LanguageModel
from graphsvc.llm.models import ModelReply, Spending
from graphsvc.llm.questions import Question, StrictReply
from graphsvc.safety import redact
from graphsvc.storage.fact_repository import FactRepository

BYTES_PER_TOKEN = 3
MAX_FAILURE_LENGTH = 300


class LlmGateway:
    def __init__(
        self,
        facts: FactRepository,
        cheap: LanguageModel | None = None,
        strong: LanguageModel | None = None,
        daily_token_limit: int = 0,
    ) -> None:
        self.cheap, self.strong, self.daily_token_limit = cheap, strong, daily_token_limit
        self._facts = facts
        self._spending_lock = threading.Lock()

    def get_spending(self, day: str | None = None) -> Spending:
        empty = Spending(day or datetime.now(UTC).date().isoformat())
        return self._facts.find_statement(Spending, empty.id) or empty

    def request_reply[Reply: StrictReply](self, model: LanguageModel | None, question: Question[Reply]) -> Reply:
        """Return the validated reply to `question`, cached if possible, or raise `ModelFailedError`."""
        if model is None:
            raise NoModelError
        key = compute_content_id("model_reply", model.name, question.instructions, question.evidence)
        if cached := self._facts.find_statement(ModelReply, key):
            return question.read(cached.text)
        with self._record_failures():
            request_revision = self._facts.get_revision()
            text = self._request_completion(model, question.instructions, question.evidence, MAX_REPLY_TOKENS)
            # A reply is not cached if `forget` ran during the request, because it may quote erased text.
            if not self._facts.was_reset_after(request_revision):
                self._facts.save_statements(ModelReply(key, text))
            return question.read(text)

    def request_text(self, model: LanguageModel, instructions: str, evidence: str, max_tokens: int) -> str:
        """Return a reply that is neither validated nor stored, or raise `ModelFailedError`."""
        with self._record_failures():
            return self._request_completion(model, instructions, redact(evidence), max_tokens)

    def _request_completion(self, model: LanguageModel, instructions: str, evidence: str, max_tokens: int) -> str:
        """Reserve the request's maximum token count, send it, and correct the count if the usage is reported."""
        reserved_tokens = len((instructions + evidence).encode()) // BYTES_PER_TOKEN + max_tokens
        with self._spending_lock:
            today = self.get_spending()
            if today.tokens + reserved_tokens > self.daily_token_limit:
                raise ModelFailedError(
                    f"The daily cap of {self.daily_token_limit:,} tokens leaves no room for another call."
                )
            self._facts.save_statements(replace(today, calls=today.calls + 1, tokens=today.tokens + reserved_tokens))
        try:
            text, tokens = model.complete(instructions, evidence, max_tokens)
        except ModelFailedError as error:
            if error.http_status:
                self._adjust_spending(today.day, -reserved_tokens)
            raise
        if tokens:
            self._adjust_spending(today.day, tokens - reserved_tokens)
        return text

    def _adjust_spending(self, day: str, tokens: int) -> None:
        with self._spending_lock:
            spending = self.get_spending(day)
            self._facts.save_statements(replace(spending, tokens=spending.tokens + tokens))

    @contextmanager
    def _record_failures(self) -> Iterator[None]:
        try:
            yield
        except ModelFailedError as error:
            failure = redact(str(error))[:MAX_FAILURE_LENGTH]
            logging.getLogger("graphsvc").warning("A model request failed. %s", failure)
            with self._spending_lock:
                if (today := self.get_spending()).last_failure != failure:
                    self._facts.save_statements(replace(today, last_failure=failure))
            raise
