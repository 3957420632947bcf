"""Reads request bodies up to a size limit, and encodes JSON responses."""

from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from graphsvc.domain.errors import InvalidInputError, TooLargeError
from graphsvc.logs.decoding import decode_json

MEGABYTE = 1024 * 1024
MAX_BODY_BYTES = 64 * MEGABYTE


class JsonResponse(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


async def read_body(request: Request) -> bytes:
    _check_body_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_body_size(len(body))
    return bytes(body)


def _check_body_size(byte_count: int) -> None:
    if byte_count > MAX_BODY_BYTES:
        raise TooLargeError(f"A request may be {MAX_BODY_BYTES // MEGABYTE} MB at most. Send it in several parts.")


async def read_json[T](request: Request, body_type: type[T]) -> T:
    try:
        return decode_json(msgspec.json.Decoder(body_type), await read_body(request))
    except InvalidInputError as error:
        raise InvalidInputError(f"Invalid JSON body for {request.url.path}: {error}") from error
