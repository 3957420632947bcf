"""For custom agents: builds prompts from rules, pitfalls and skills, and stores the operations in a model's replies."""

from graphsvc.prompting.budgets import Budgets, OnOverflow, Region
from graphsvc.prompting.builder import Domain, Prompt, PromptBuilder, Strategy
from graphsvc.prompting.directive import Directive, Scope
from graphsvc.prompting.envelopes import EnvelopeFilter, without_envelopes
from graphsvc.prompting.extraction import AsyncExtractionService, ExtractionService, Report, Request
from graphsvc.prompting.manifest import Manifest
from graphsvc.prompting.retrieval import async_build_prompt, build_prompt
from graphsvc.prompting.type_payload import Adapter

__all__ = [
    "Adapter",
    "AsyncExtractionService",
    "Budgets",
    "Directive",
    "Domain",
    "EnvelopeFilter",
    "ExtractionService",
    "Manifest",
    "OnOverflow",
    "Prompt",
    "PromptBuilder",
    "Region",
    "Report",
    "Request",
    "Scope",
    "Strategy",
    "async_build_prompt",
    "build_prompt",
    "without_envelopes",
]
