"""An HTTP client for one tenant of a running service, which uses none of graphsvc's code."""

import http.client
import json
from dataclasses import dataclass
from urllib.parse import urlsplit

from tests.support.ingestion import post_lines


@dataclass
class Tenant:
    name: str
    token: str
    url: str

    def request(self, path, body=None, headers=None):
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=300)
        try:
            sent = {"Authorization": f"Bearer {self.token}"} | (headers or {})
            connection.request("GET" if body is None else "POST", path, body, sent)
            response = connection.getresponse()
            content = response.read()
            return response.status, json.loads(content) if content else None
        finally:
            connection.close()

    def post_query(self, text, /, **variables):
        status, reply = self.request("/graphql", json.dumps({"query": text, "variables": variables}))
        assert status == 200, reply
        return reply

    def query(self, text, /, **variables):
        reply = self.post_query(text, **variables)
        assert "errors" not in reply, reply["errors"]
        return reply["data"]

    def get_error(self, text, /, **variables):
        error = self.post_query(text, **variables)["errors"][0]
        return error["extensions"]["code"], error["message"]

    def ingest(self, *records):
        reply = post_lines(self, *records)
        assert not reply["refused"]
        return reply

    def ingest_and_consolidate(self, *records):
        reply = self.ingest(*records)
        self.query("mutation { consolidate }")
        return reply

    def get_counts(self):
        fields = "projects sessions turns episodes traces clusters entities pitfalls"
        return self.query(f"{{ status {{ counts {{ {fields} }} }} }}")["status"]["counts"]
