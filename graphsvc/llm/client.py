"""Sends one request to a language model. The `llm` extra is imported only when a model is configured."""

import asyncio
from typing import TYPE_CHECKING, NamedTuple

from graphsvc.domain.errors import InvalidInputError, ModelFailedError, UnavailableError

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.openai import OpenAIChatModel

PROVIDERS = ("openai", "anthropic", "ollama")
MAX_REPLY_TOKENS = 2000


class Completion(NamedTuple):
    text: str
    tokens: int


class LanguageModel:
    def __init__(self, name: str, timeout_seconds: float) -> None:
        self.name, self._timeout_seconds = name, timeout_seconds
        self._provider, _, self._model = name.partition(":")
        if self._provider not in PROVIDERS or not self._model:
            raise InvalidInputError(f"A model is named PROVIDER:MODEL, with one of {', '.join(PROVIDERS)}; not {name}.")
        try:
            from pydantic_ai.exceptions import UserError

            self._create_model()
        except ImportError as error:
            raise UnavailableError(f"The model {name} needs the `llm` extra: `uv sync --extra llm`.") from error
        except UserError as error:
            raise InvalidInputError(f"The model {name} cannot be used. {error}") from error

    def complete(self, instructions: str, evidence: str, max_tokens: int) -> Completion:
        """The timeout is for `MAX_REPLY_TOKENS`, and is scaled to `max_tokens`."""
        from pydantic_ai.exceptions import ModelHTTPError

        timeout = self._timeout_seconds * max_tokens / MAX_REPLY_TOKENS
        # A server's error text may contain the API key, so only the kind of failure is reported.
        try:
            response = asyncio.run(asyncio.wait_for(self._send_request(instructions, evidence, max_tokens), timeout))
        except TimeoutError as error:
            raise ModelFailedError(f"{self.name} did not answer in {timeout:g} seconds.") from error
        except ModelHTTPError as error:
            raise ModelFailedError(f"{self.name} answered HTTP {error.status_code}.", error.status_code) from error
        except Exception as error:
            raise ModelFailedError(f"{self.name} gave no answer ({type(error).__name__}).") from error
        return Completion(response.text or "", response.usage.total_tokens)

    async def _send_request(self, instructions: str, evidence: str, max_tokens: int) -> ModelResponse:
        from pydantic_ai.direct import model_request
        from pydantic_ai.messages import ModelRequest

        model = self._create_model()
        # A retry would use tokens that the daily limit does not count.
        model.client.max_retries = 0
        async with model.client:
            request = ModelRequest.user_text_prompt(evidence, instructions=instructions)
            return await model_request(model, [request], model_settings={"max_tokens": max_tokens})

    def _create_model(self) -> AnthropicModel | OpenAIChatModel:
        """Create a provider client. Each request needs its own, since a client is bound to one event loop."""
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.models.ollama import OllamaModel
        from pydantic_ai.models.openai import OpenAIChatModel

        if self._provider == "anthropic":
            return AnthropicModel(self._model)
        return OllamaModel(self._model) if self._provider == "ollama" else OpenAIChatModel(self._model)
