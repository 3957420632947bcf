"""The requests sent to a language model, and the checks that keep each reply within its evidence."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from msgspec import Meta

from graphsvc.domain.entities import EntityKind
from graphsvc.domain.episodes import Episode
from graphsvc.domain.errors import BadReplyError
from graphsvc.entities.models import Mention
from graphsvc.entities.references import extract_prose
from graphsvc.llm.questions import Question, StrictReply
from graphsvc.rules.models import RuleContent
from graphsvc.safety.dangerous_commands import is_unsafe
from graphsvc.safety.injection import is_injection

CONFIDENCE = 0.8
MAX_EPISODES, MAX_STEPS, MAX_STEP_LENGTH = 12, 30, 160

_QUOTED = re.compile(r'[`"“]([^`"”]+)[`"”]')
_CODE = re.compile(r"^-+\w|[/\\|&;$<>=_@{}]|\w\.\w")

Name = Annotated[str, Meta(min_length=2, max_length=100)]
Sentence = Annotated[str, Meta(min_length=2, max_length=300)]
Number = Annotated[int, Meta(ge=0)]


class NamedEntity(StrictReply, frozen=True):
    name: Name
    kind: EntityKind

    @property
    def mention(self) -> Mention:
        return Mention(self.name, self.kind, CONFIDENCE)


class DescribedStep(StrictReply, frozen=True):
    quote: Sentence
    step: Name


class EpisodeReply(StrictReply, frozen=True):
    episode: Number
    detours: list[Number]
    entities: list[NamedEntity]
    notes: list[DescribedStep]


class SessionReply(StrictReply, frozen=True):
    episodes: list[EpisodeReply]


class EntitiesReply(StrictReply, frozen=True):
    entities: list[list[NamedEntity]]


class StepsReply(StrictReply, frozen=True):
    steps: list[Name | None]


class RuleReply(StrictReply, frozen=True):
    text: Sentence


class OpsReply(StrictReply, frozen=True):
    ops: list[dict[str, Any]]


class SessionQuestion(Question[SessionReply]):
    task = (
        "For each episode of an agent's session, give: the numbers of the steps that were no part of the job; the "
        "services, hosts, databases, tools and people that `said` names; and, as notes, quotes from `said` that tell "
        "of a routine step, each with the few words of the quote that name the step. Copy all text exactly."
    )
    shape = SessionReply

    def __init__(self, episodes: Sequence[Episode]) -> None:
        self.episodes = episodes[-MAX_EPISODES:]
        self.steps = [
            [step for step in episode.steps if step.is_procedure_step][:MAX_STEPS] for episode in self.episodes
        ]
        numbered_steps = [
            {index: (step.text[:MAX_STEP_LENGTH], step.outcome) for index, step in enumerate(steps)}
            for steps in self.steps
        ]
        super().__init__(
            [
                {"episode": index, "said": extract_prose(episode), "steps": numbered_steps[index]}
                for index, episode in enumerate(self.episodes)
            ]
        )

    def check(self, reply: SessionReply) -> None:
        for episode_reply in reply.episodes:
            if episode_reply.episode >= len(self.steps) or any(
                index >= len(self.steps[episode_reply.episode]) for index in episode_reply.detours
            ):
                raise BadReplyError("The model's reply names a step that is not in the evidence.")
            prompt_text = extract_prose(self.episodes[episode_reply.episode])
            _require_substrings(
                prompt_text,
                [*(entity.name for entity in episode_reply.entities), *(note.quote for note in episode_reply.notes)],
            )
            for note in episode_reply.notes:
                _require_substrings(note.quote, [note.step])


class _PerTextQuestion[Reply: StrictReply](Question[Reply]):
    def __init__(self, texts: Sequence[str]) -> None:
        super().__init__(texts)
        self._texts = texts

    def _require_excerpts(self, excerpts: Sequence[Iterable[str]]) -> None:
        if len(excerpts) != len(self._texts):
            raise BadReplyError(f"The model's reply has {len(excerpts)} answers for {len(self._texts)} texts.")
        for text, text_excerpts in zip(self._texts, excerpts, strict=True):
            _require_substrings(text, text_excerpts)


class EntitiesQuestion(_PerTextQuestion[EntitiesReply]):
    task = "For each text in order, list the services, hosts, databases, tools and people it names, copied exactly."
    shape = EntitiesReply

    def check(self, reply: EntitiesReply) -> None:
        self._require_excerpts([[entity.name for entity in entities] for entities in reply.entities])


class StepsQuestion(_PerTextQuestion[StepsReply]):
    task = "For each note in order, copy exactly the few words that name the step it tells of, or give null."
    shape = StepsReply

    def check(self, reply: StepsReply) -> None:
        self._require_excerpts([[step] if step else [] for step in reply.steps])


class RuleQuestion(Question[RuleReply]):
    task = "Say in one sentence what these steps achieve. Keep {variables} as they are. Add no step or command."
    shape = RuleReply

    def __init__(self, content: RuleContent) -> None:
        super().__init__({"goal": content.text, "steps": content.steps})

    def check(self, reply: RuleReply) -> None:
        _require_plain_prose(self.evidence, reply.text)


class OpsQuestion(Question[OpsReply]):
    """Has no `check`: its operations are validated when they are stored, like those that an agent sends."""

    task = "Extract the operations that the prompt asks for."
    shape = OpsReply


def _require_substrings(evidence: str, excerpts: Iterable[str]) -> None:
    """Raise `BadReplyError` unless each of `excerpts` is a substring of `evidence` and passes the injection check."""
    for excerpt in excerpts:
        if not excerpt.strip() or excerpt not in evidence:
            raise BadReplyError("The model's reply has text that is not in the evidence.")
        if is_injection(excerpt):
            raise BadReplyError("The model's reply reads as orders to a model.")


def _require_plain_prose(evidence: str, text: str) -> None:
    """Raise `BadReplyError` unless `text` is one safe line whose quotations and code are all in `evidence`."""
    if not (text.isprintable() and text.strip()) or is_injection(text) or is_unsafe(text):
        raise BadReplyError("The model's wording is not one harmless line.")
    words = (word.strip("`\"'“”().,:;!?") for word in text.split())
    _require_substrings(evidence, [*_QUOTED.findall(text), *filter(_CODE.search, words)])
