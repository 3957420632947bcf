"""The pre-flight queries and `mutePitfall`, through GraphQL."""

from tests.support.advice import NO_PYTHON, make_daily_sessions
from tests.support.sessions import make_failed_call, make_session, make_turn

MUTE = "mutation($id: ID!, $muted: Boolean!) { mutePitfall(id: $id, muted: $muted) { status } }"
PREFLIGHT = """query($project: String, $cwd: String, $command: String) {
  preflight(project: $project, cwd: $cwd, command: $command) { kind message } }"""


def test_preflight_warns_only_about_a_repeated_failure(tenant):
    mistake = make_failed_call("cargo test --lib", "error: no library targets found", 101)
    tenant.ingest_and_consolidate(*(make_session(name, make_turn("test it", mistake, "cargo test")) for name in "ab"))
    (warning,) = tenant.query(PREFLIGHT, cwd="/work/shop/src", command="make fmt && cargo test --lib")["preflight"]
    assert warning["kind"] == "PITFALL"
    assert "no library targets" in warning["message"]
    assert tenant.query(PREFLIGHT, project="shop", command="cargo test")["preflight"] == []
    assert tenant.query(PREFLIGHT, project="unknown", cwd="/work/shop", command="cargo test --lib")["preflight"] == []


def test_muted_pitfall_stays_muted_after_new_evidence(service, tenant):
    tenant.ingest_and_consolidate(*make_daily_sessions([NO_PYTHON, "python3 a.py"], [NO_PYTHON]))
    (pitfall,) = tenant.query("{ pitfalls { id subject fix failures reach } }")["pitfalls"]
    assert pitfall | {"id": ""} == {
        "id": "",
        "subject": "`python`",
        "fix": "`python3` worked in its place.",
        "failures": 2,
        "reach": "MACHINE",
    }
    assert service.create_tenant("AGENT", tenant.name).get_error(MUTE, id=pitfall["id"], muted=True)[0] == "FORBIDDEN"
    assert tenant.query(MUTE, id=pitfall["id"], muted=True) == {"mutePitfall": {"status": "MUTED"}}
    tenant.ingest_and_consolidate(*make_daily_sessions([NO_PYTHON], start=2))
    assert (
        tenant.query(PREFLIGHT, command="python b.py")["preflight"]
        == tenant.query('{ briefing(project: "shop") { fix } }')["briefing"]
        == []
    )
    tenant.query(MUTE, id=pitfall["id"], muted=False)
    response = tenant.query('{ knownFix(command: "python b.py", output: "sh: 1: python: not found") { fix } }')
    assert response == {"knownFix": [{"fix": "python3 b.py"}]}
    assert tenant.query("{ backtest { total { repeated caught } } }")["backtest"]["total"] == {
        "repeated": 2,
        "caught": 2,
    }
