import pytest

from graphsvc.storage import derived_repository
from graphsvc.storage.derived_repository import DerivedRepository, LeaseHeldError
from tests.support.polling import wait_until


def test_the_lease_is_renewed_while_its_holder_writes_nothing(tenant, database, driver, monkeypatch):
    monkeypatch.setattr(derived_repository, "HEARTBEAT_SECONDS", 0.05)

    def get_expiry():
        query = "MATCH (tenant:Tenant {name: $name}) RETURN tenant.lease_until"
        return driver.execute_query(query, name=tenant.name).records[0][0]

    repository = DerivedRepository(database, tenant.name, "server")
    with repository.acquire_lease():
        first_expiry = get_expiry()
        assert wait_until(lambda: get_expiry() > first_expiry)
        repository.release_lease()


def test_a_server_cannot_write_after_another_with_the_same_name_has_taken_the_lease(tenant, database):
    first, second = (DerivedRepository(database, tenant.name, "server") for _ in range(2))
    with first.acquire_lease(), second.acquire_lease():
        with pytest.raises(LeaseHeldError):
            database.run_write_transaction(first.renew_lease)
        first.release_lease()
        database.run_write_transaction(second.renew_lease)
        second.release_lease()
