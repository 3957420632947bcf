"""The standing preferences of the demo's fictional team, and the remarks in which its members express them."""

from typing import NamedTuple


class Preference(NamedTuple):
    text: str
    """The rule that a model would write."""
    remarks: dict[str, str]
    """What a user adds to a request, by the `subject` of the requested change."""


PREFERENCES = [
    Preference(
        "Keep amounts of money in `Decimal`, and do not convert them to `float`.",
        {
            "Round invoice totals once": "I suspect a float, we keep amounts in Decimal",
            "Support partial refunds": "Decimal for the amounts please, your last patch slipped a float in",
            "Apply reverse charge VAT": "Mind that the sums stay Decimal this time",
            "Respect currency exponents": "And no detour through float to format it",
        },
    ),
    Preference(
        "Put every text that shoppers see in the translation catalog, not in the component.",
        {
            "Add a size filter": "The labels belong in the translation catalog",
            "Show delivery estimates": "Last time the wording was hard-coded and the German shop showed English",
            "Disable sold-out items": "Can the message go through the translations like the rest?",
        },
    ),
    Preference(
        "When you fix a bug, say what caused it before you describe the change.",
        {
            "Make charges idempotent": "Tell me why it happened before you tell me what you changed",
            "Accept Irish postcodes": "I'd like the cause first in your summary, then the fix",
            "Sort tracking events": "Start your answer with what was actually wrong",
        },
    ),
]

REMARKS_BY_SUBJECT = {subject: remark for preference in PREFERENCES for subject, remark in preference.remarks.items()}
