"""Checks that the peer of a new connection is this home's service, before a token is sent on it."""

import hmac
import http.client
import os
from pathlib import Path

from graphsvc.config.service_identity import IDENTITY_PATH, compute_proof

_MAX_PROOF_BYTES = 128


def verify_peer(connection: http.client.HTTPConnection, key_file: Path) -> None:
    """Raise `ConnectionError` unless the peer proves that it has the key in `key_file`, which is new at each start."""
    challenge = os.urandom(16).hex()
    client_address, server_address = connection.sock.getsockname(), connection.sock.getpeername()
    connection.request("GET", f"{IDENTITY_PATH}?challenge={challenge}")
    with connection.getresponse() as response:
        proof = response.read(_MAX_PROOF_BYTES)
    expected = key_file.exists() and compute_proof(key_file.read_bytes(), challenge, client_address, server_address)
    if not (expected and hmac.compare_digest(proof, expected.encode()) and connection.sock):
        raise ConnectionError("the process on that port is not this home's service, so no token was sent")
