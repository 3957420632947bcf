"""The challenge-response protocol by which a service proves to a client that it runs from the client's home."""

import hmac
import json
from collections.abc import Sequence

IDENTITY_PATH = "/identity"


def compute_proof(key: bytes, challenge: str, client: Sequence[object], server: Sequence[object]) -> str:
    """Return an HMAC of `challenge` and the socket addresses of the TCP connection's `client` and `server`.

    The addresses bind the proof to one connection, so a process that forwards the challenge to the real service
    gets a proof that the client rejects.
    """
    return hmac.digest(key, json.dumps([challenge, *client[:2], *server[:2]]).encode(), "sha256").hex()
