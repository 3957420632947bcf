"""A model's advice on pitfalls. It is reviewed as a rule, and served wherever its pitfalls would be."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.ids import compute_content_id
from graphsvc.pitfalls.models import Pitfall


class Advice(Struct, frozen=True, tag="advice"):
    rule_id: str
    pitfall_ids: tuple[str, ...]
    """Every id in `list_pitfall_ids` of each pitfall that it is about."""
    is_dismissal: bool
    """Whether it says that the pitfalls are no lesson, so that agents should not be told of them."""
    author: str
    written_at: float
    text: str = ""
    """Empty once `forget` has erased it. The statement then only connects an approved rule with its pitfalls."""
    project: str | None = None
    quotes: tuple[str, ...] = ()
    """Failed commands with their errors."""
    root_ids: tuple[str, ...] = ()
    """The root sessions of the sampled failures. Forgetting any of them erases the text."""

    @property
    def id(self) -> str:
        return compute_content_id("advice", self.rule_id, self.written_at, bool(self.text))

    @property
    def subject_id(self) -> str:
        return self.rule_id

    @property
    def summary(self) -> str:
        return f"advice of rule {self.rule_id}"

    def erase_text(self) -> Advice:
        return replace(self, text="", project=None, quotes=(), root_ids=())


def list_pitfall_ids(pitfall: Pitfall) -> list[str]:
    """Return the id of `pitfall`, its former ids, and the id that it would get if it were mined from nothing."""
    return list(dict.fromkeys((pitfall.id, pitfall.group, *pitfall.former_ids)))


def find_advised_pitfalls(advice: Advice, pitfalls: Iterable[Pitfall]) -> list[Pitfall]:
    ids = set(advice.pitfall_ids)
    return [pitfall for pitfall in pitfalls if not ids.isdisjoint(list_pitfall_ids(pitfall))]
