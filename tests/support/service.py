"""A real service, run in a thread of the test's process."""

import shutil
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field

from graphsvc.api.server import prepare_server
from graphsvc.config.settings import Settings
from graphsvc.storage.database import Database
from tests.support.tenant import Tenant


@dataclass
class RunningService:
    settings: Settings
    url: str
    owner_token: str
    database: Database | None = None
    generated_tenant_names: list[str] = field(default_factory=list)

    @contextmanager
    def pause_queries(self):
        """Keep this service from reading or changing the graph."""
        with self.database.write_lock.acquire_exclusive(), self.database.session_lock.acquire_exclusive():
            yield

    def publish_address(self, home):
        """Copy the address and identity key to `home`, so that its commands connect to this service."""
        for file in (self.settings.identity_key_file, self.settings.address_file):
            shutil.copy(file, home)

    def create_tenant(self, role="REVIEWER", name=None):
        if name is None:
            name = f"test-{uuid.uuid4().hex[:12]}"
            self.generated_tenant_names.append(name)
        creation = "mutation($name: String!, $role: Role!) { createToken(tenant: $name, role: $role) }"
        token = Tenant("default", self.owner_token, self.url).query(creation, name=name, role=role)["createToken"]
        return Tenant(name, token, self.url)


@contextmanager
def run_service(settings):
    services = []
    with prepare_server(settings, "127.0.0.1", 0, services.append) as (server, listeners):
        thread = threading.Thread(target=server.run, args=(listeners,))
        thread.start()
        try:
            url, owner_token = settings.address_file.read_text(), settings.owner_token_file.read_text()
            yield RunningService(settings, url, owner_token, services[0]._database)
        finally:
            server.should_exit = True
            thread.join()
