import pytest

from tests.upgrade.released_export import ASSERTIONS, compress_export


@pytest.fixture(scope="module")
def restored_tenant(service):
    tenant = service.create_tenant()
    status, reply = tenant.request("/restore", compress_export())
    assert status == 200, reply
    return tenant


@pytest.mark.parametrize("assertion", ASSERTIONS)
def test_released_export_is_in_force_after_restore(restored_tenant, assertion):
    assertion(restored_tenant)
