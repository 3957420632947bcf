from graphsvc.domain.access import Role
from graphsvc.safety.callers import Caller

REVIEWER = Caller("team", Role.REVIEWER, "0a1b2c3d")


def test_actor_has_the_name_and_the_token_id():
    assert REVIEWER.format_actor("Ada") == "Ada (reviewer token 0a1b2c3d)"
    assert REVIEWER.format_actor(None) == "reviewer token 0a1b2c3d"


def test_secret_in_the_name_is_redacted():
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    actor = REVIEWER.authorize_reviewer("approve a skill", f"Ada {secret}")
    assert actor == "Ada REDACTED (reviewer token 0a1b2c3d)"
