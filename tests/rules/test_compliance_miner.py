from graphsvc.pipeline.service import Service
from graphsvc.pipeline.tenant import Tenant
from graphsvc.rules import compliance_miner
from graphsvc.rules.models import ComplianceCounts, RuleContent
from tests.support.polling import wait_until
from tests.support.sessions import make_session, make_turn


def test_new_check_is_counted_in_the_background_and_then_follows_changed_sessions(tenant, database, monkeypatch):
    monkeypatch.setattr(compliance_miner, "SESSIONS_PER_PAGE", 2)
    consolidate_when_idle = Service._consolidate_when_idle
    monkeypatch.setattr(Service, "_consolidate_when_idle", lambda *_: None)
    tenant.ingest_and_consolidate(
        *(make_session(f"s{day}", make_turn("ship", "relctl purge" if day < 2 else "ls"), day=day) for day in range(5)),
        make_session("elsewhere", make_turn("ship", "relctl purge"), project="blog"),
    )
    server = Tenant(database, tenant.name, "a second server")
    rule = server.rules.define(RuleContent("never run `relctl purge`", project="shop"), "Ada", is_reviewer=True)
    server.consolidate()
    assert server.rules.get_rule(rule.id).before == ComplianceCounts()
    server.facts.store_sessions([make_session("between pages", make_turn("ship", "ls"), project="blog")])
    tenant.query("mutation { consolidate(waitForCompliance: false) }")
    assert (server.get_counts().episodes, server.rules.get_rule(rule.id).before) == (7, ComplianceCounts())

    monkeypatch.setattr(Service, "_consolidate_when_idle", consolidate_when_idle)
    monkeypatch.setattr("graphsvc.pipeline.schedule.IDLE_SECONDS", 0)
    assert wait_until(lambda: server.rules.get_rule(rule.id).before == ComplianceCounts(obeyed=3, occasions=5))

    tenant.ingest_and_consolidate(
        make_session("s4", make_turn("ship", "ls"), make_turn("clean up", "relctl purge"), day=4),
        make_session("s5", make_turn("ship", "ls"), day=5),
    )
    assert server.rules.get_rule(rule.id).before == ComplianceCounts(obeyed=3, occasions=6)

    rule = server.rules.define(RuleContent("never run `relctl wipe`", project="shop"), "Ada", is_reviewer=True)
    tenant.query("mutation { consolidate }")
    assert server.rules.get_rule(rule.id).before == ComplianceCounts(obeyed=6, occasions=6)
