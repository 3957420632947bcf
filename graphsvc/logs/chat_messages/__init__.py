"""Reader for plain chat messages: OpenAI chat completions, OpenAI Responses and Anthropic messages."""
