"""The errors whose message is written for a user. Any other error is a bug, and is masked."""


class GraphsvcError(Exception):
    code = "ERROR"
    status = 500


class InvalidInputError(GraphsvcError):
    code = "INVALID_INPUT"
    status = 400


class UnauthenticatedError(GraphsvcError):
    code = "UNAUTHENTICATED"
    status = 401


class ForbiddenError(GraphsvcError):
    code = "FORBIDDEN"
    status = 403


class NotFoundError(GraphsvcError):
    code = "NOT_FOUND"
    status = 404


class ConflictError(GraphsvcError):
    """The request is based on a state that another write has replaced."""

    code = "CONFLICT"
    status = 409


class NoModelError(GraphsvcError):
    code = "NO_MODEL"
    status = 409

    def __init__(self, message: str = "That needs a language model, and none is configured.") -> None:
        super().__init__(message)


class TooLargeError(GraphsvcError):
    code = "TOO_LARGE"
    status = 413


class UnavailableError(GraphsvcError):
    """Neo4j, the service or a download cannot be reached or started."""

    code = "UNAVAILABLE"
    status = 503


class ModelFailedError(UnavailableError):
    """A language model returned no usable response, so the result computed without it is kept."""

    def __init__(self, message: str, http_status: int | None = None) -> None:
        super().__init__(message)
        self.http_status = http_status


class BadReplyError(ModelFailedError):
    """The response of a language model violates its schema, or makes claims that the evidence does not support."""
