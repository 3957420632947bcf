"""Decodes and encodes JSON. Errors are raised as InvalidInputError and never quote the input."""

import json
from typing import Any

import msgspec

from graphsvc.domain.errors import InvalidInputError
from graphsvc.safety.unicode import replace_surrogates

UNTYPED_DECODER: msgspec.json.Decoder[Any] = msgspec.json.Decoder()
LENIENT_DECODER = json.JSONDecoder(parse_constant=lambda _: None)
"""Accepts the lone surrogates and NaN that JavaScript and Python write, which msgspec rejects."""


def decode_json[T](decoder: msgspec.json.Decoder[T], data: bytes) -> T:
    """Decode `data` with `decoder`. Lone surrogates become U+FFFD, and NaN and Infinity become null."""
    try:
        try:
            return decoder.decode(data)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            return decoder.decode(encode_json(LENIENT_DECODER.decode(data.decode())))
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(describe_decode_error(error)) from None


def encode_json(value: object) -> bytes:
    return replace_surrogates(json.dumps(value, ensure_ascii=False, default=str)).encode()


def parse_embedded_json(text: str) -> Any:
    """Return the JSON object or array that `text` holds, or None."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return decode_json(UNTYPED_DECODER, text.encode())
    except InvalidInputError:
        return None


def describe_decode_error(error: Exception) -> str:
    """Return the cause of `error` without quoting the input, which may hold a secret."""
    match error:
        case RecursionError():
            return "nested too deeply"
        case UnicodeError():
            return "not UTF-8 text; save the file as UTF-8"
        case json.JSONDecodeError(msg="Extra data"):
            return f"a JSON value ends before column {error.colno}, but its line goes on"
        case json.JSONDecodeError():
            return f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
    return str(error)
