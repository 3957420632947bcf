"""A history in which one procedure and one failure recur, and answers to its jobs."""

from tests.support.sessions import make_edit, make_failed_call, make_session, make_turn

SKILL_STEPS = [
    {"text": "Make the change."},
    {"text": "Regenerate the clients.", "command": "genctl render --all"},
    {"text": "Stage the bundle.", "command": "shipctl stage --version <version>"},
    {"text": "Promote it.", "command": "cd deploy && shipctl promote <version> --region eu"},
]
ERROR = "shipctl: error: the bundle cache is not initialized"


def build_bundle_session(number, *, fails=True):
    calls = [make_edit(f"src/m{number}.py"), "genctl render --all"]
    calls += [make_failed_call(f"shipctl stage --version 1.{number}", ERROR), "cachectl warm"] if fails else []
    calls += [f"shipctl stage --version 1.{number}", f"cd deploy && shipctl promote 1.{number} --region eu"]
    return make_session(f"s{number}", make_turn(f"ship the okapi bundle, take {number}", *calls), day=number)


def build_advice_item(*group_ids, **fields):
    text = {"cause": "`shipctl stage` needs the bundle cache", "advice": "Run `cachectl warm` first."}
    return {"groups": group_ids} | text | fields


def build_skill_item(steps=SKILL_STEPS, **fields):
    description = "Stages and promotes a bundle. Use when asked to ship one."
    return {"name": "ship-bundle", "title": "Ship a bundle here", "description": description, "steps": steps} | fields
