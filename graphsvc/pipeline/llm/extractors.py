"""Uses the cheap language model to extract entities, the steps in notes, and memory operations."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

import msgspec
from msgspec.structs import replace

from graphsvc.domain.errors import NoModelError
from graphsvc.entities.models import Mention
from graphsvc.llm.gateway import LlmGateway
from graphsvc.pipeline.llm.prompts import EntitiesQuestion, OpsQuestion, StepsQuestion
from graphsvc.skills.note_patterns import NoteExtractor, NotePattern
from graphsvc.skills.notes import Note

EXTRACTOR_NAME = "model"
TEXTS_PER_CALL = 20


class ModelExtractor:
    name = EXTRACTOR_NAME

    def __init__(self, llm: LlmGateway) -> None:
        if not llm.cheap:
            raise NoModelError
        self._llm = llm

    def extract(self, texts: Sequence[str]) -> list[list[Mention]]:
        replies = (self._llm.request_reply(self._llm.cheap, EntitiesQuestion(batch)) for batch in _split_batches(texts))
        return [[entity.mention for entity in entities] for reply in replies for entities in reply.entities]


class ModelNoteExtractor:
    """Labels each note with a step name that the model copies from its text, then groups the notes with `grouping`."""

    def __init__(self, llm: LlmGateway, grouping: NoteExtractor) -> None:
        self._llm, self._grouping = llm, grouping

    def extract_patterns(self, notes: Sequence[Note]) -> Iterable[NotePattern]:
        texts = list(dict.fromkeys(note.text for note in notes if note.text and not note.action_type))
        replies = (self._llm.request_reply(self._llm.cheap, StepsQuestion(batch)) for batch in _split_batches(texts))
        steps = dict(zip(texts, (step for reply in replies for step in reply.steps), strict=True))
        return self._grouping.extract_patterns(
            [replace(note, action_type=note.action_type or steps.get(note.text) or "") for note in notes]
        )


def extract_operations(llm: LlmGateway, prompt: str) -> str:
    return msgspec.json.encode(llm.request_reply(llm.cheap, OpsQuestion(prompt))).decode()


def _split_batches(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    return batched(texts, TEXTS_PER_CALL, strict=False)
