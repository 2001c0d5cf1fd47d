"""JSON requests to one OpenStack service, with its failures put into sentences."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, Callable, TypeVar, Union

from .._model.errors import GpuError
from .._system import wait_until

with contextlib.suppress(ImportError):  # connection.py reports it, before anything here runs
    from keystoneauth1 import exceptions as keystoneauth

T = TypeVar("T")
R = TypeVar("R")
Json = dict[str, Any]
Version = tuple[int, int]

_RETRY_PAUSES = (0.25, 0.5, 1, 2, 4)
_LONGEST_PAUSE = 15
_BUSY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
_THREADS = 8  # below the 10 connections that requests keeps open


class BadRequestError(GpuError):
    """The service answered 400."""


class NotFoundError(GpuError):
    """The service answered 404."""


class ConflictError(GpuError):
    """The service answered 409: what was read before the write no longer holds."""


class UnavailableError(GpuError):
    """The service is busy or restarting, and has not carried out the request."""

    def __init__(self, message: str, retry_after: str = "") -> None:
        super().__init__(message)
        self.pause = min(float(retry_after), _LONGEST_PAUSE) if retry_after.isdecimal() else 0


class LostAnswerError(UnavailableError):
    """The connection broke, so the request may have been carried out."""


class SilenceError(UnavailableError):
    """No answer came in time, so the request may even be carried out later."""


class _LostPlaceError(Exception):
    """No marker leads to the rest of a listing."""


_Errors = Union[type[GpuError], tuple[type[GpuError], ...]]
# A write that is still under way could land after what follows its repeat. A second POST could make a second server.
_NOT_REPEATED: dict[str, _Errors] = {"GET": (), "POST": (SilenceError, LostAnswerError)}
_REFUSALS: dict[int, tuple[type[GpuError], str]] = {
    HTTPStatus.BAD_REQUEST: (BadRequestError, ""),
    HTTPStatus.UNAUTHORIZED: (UnavailableError, "It refuses new tokens too. Check its clock and its link to Keystone."),
    HTTPStatus.FORBIDDEN: (GpuError, "Use credentials with the admin role in a project, and not for the system."),
    HTTPStatus.NOT_FOUND: (NotFoundError, ""),
    HTTPStatus.CONFLICT: (ConflictError, ""),
    HTTPStatus.BAD_GATEWAY: (LostAnswerError, "Try again later."),
    HTTPStatus.GATEWAY_TIMEOUT: (SilenceError, "Try again later."),
}


@dataclass(frozen=True)
class Api:
    title: str
    service_type: str
    session: Any
    url: str
    version: Version | None = None

    def get(self, path: str, **query: str) -> Json:
        return self.request("GET", path, query=query)

    def modified(self, path: str) -> datetime | None:
        """When the thing last changed. None if it is gone, or the service does not say."""
        try:
            reply = patiently(lambda: self._exchange("GET", path, None, None))
            return parsedate_to_datetime(reply.headers.get("Last-Modified", ""))
        except (NotFoundError, TypeError, ValueError):
            return None

    def find(self, path: str) -> Json | None:
        try:
            return self.get(path)
        except NotFoundError:
            return None

    def pages(self, path: str, key: str, id_key: str = "id", **query: str) -> Iterator[Json]:
        """Each row of a listing that takes a marker, once. A listing that changes under its marker is begun again."""
        seen: set[str] = set()
        for pause in (0, *_RETRY_PAUSES):
            time.sleep(pause)
            with contextlib.suppress(_LostPlaceError):
                for row in self._walk(path, key, id_key, query):
                    if row[id_key] not in seen:
                        seen.add(row[id_key])
                        yield row
                return
        raise UnavailableError(f"{self.title}'s list of {key} kept changing while it was read. Try again later.")

    def _walk(self, path: str, key: str, id_key: str, query: dict[str, str]) -> Iterator[Json]:
        """Nova drops rows from a page and then takes the short page for the last, so a missing link proves nothing."""
        markers: set[str] = set()
        page = self.get(path, **query)
        while True:
            yield from page[key]
            # A server that is being scheduled leads back to the top, and a stub from a cell that is down leads nowhere.
            usable = [row[id_key] for row in page[key] if row[id_key] not in markers and not is_stub(row)]
            if not usable:
                if page.get(f"{key}_links") and not all(map(is_stub, page[key])):
                    raise _LostPlaceError
                return
            markers.add(usable[-1])
            try:
                page = self.get(path, **query, marker=usable[-1])
            except BadRequestError:  # the marker's row has been deleted
                raise _LostPlaceError from None

    def delete(self, path: str) -> None:
        with contextlib.suppress(NotFoundError):
            self.request("DELETE", path)

    def request(self, method: str, path: str, body: Json | None = None, query: dict[str, str] | None = None) -> Json:
        """After a lost answer a PUT is sent again, and so may be in conflict with itself."""
        return patiently(lambda: self._send(method, path, body, query), _NOT_REPEATED.get(method, SilenceError))

    def insist(
        self, method: str, path: str, body: Json | None = None, is_done: Callable[[], object] = lambda: False
    ) -> None:
        """A write that rests on no reading, so that a conflict is only a reason to send it again.

        `is_done` tells whether the conflict is with an earlier try, whose answer was lost.
        """

        def attempt() -> None:
            try:
                self._send(method, path, body, None)
            except ConflictError as error:
                if not is_done():
                    raise UnavailableError(str(error)) from None

        patiently(attempt, SilenceError)

    def _send(self, method: str, path: str, body: Json | None, query: dict[str, str] | None) -> Json:
        reply = self._exchange(method, path, body, query)
        try:
            return dict(reply.json()) if reply.content else {}
        except (TypeError, ValueError):
            raise GpuError(f"{self.title}'s answer to {method} {path} is not JSON. Check its endpoint.") from None

    def _exchange(self, method: str, path: str, body: Json | None, query: dict[str, str] | None) -> Any:
        headers = {"Accept": "application/json"}
        if self.version:
            headers["OpenStack-API-Version"] = f"{self.service_type} {dotted(self.version)}"
        # The token is renewed apart from the request, so that Keystone's failures go by Keystone's name.
        with explained("Keystone"):
            headers.update(self.session.get_auth_headers() or {})
        with explained(self.title):
            reply = self.session.request(
                self.url + path,
                method,
                json=body,
                params=query,
                headers=headers,
                authenticated=False,
                raise_exc=False,
                log=False,
            )
        if reply.status_code == HTTPStatus.UNAUTHORIZED:
            self.session.invalidate()
        if not reply.ok:
            raise _refusal(f"{self.title} answered {method} {path} with HTTP {reply.status_code}", reply)
        return reply


def is_stub(row: Json) -> bool:
    """Whether this stands for a server or a service of a cell that is down. A real server can be UNKNOWN too."""
    return row.get("status") == "UNKNOWN" and "name" not in row


def dotted(version: Version) -> str:
    return "{}.{}".format(*version)


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(work, items))


def patiently(attempt: Callable[[], T], final: _Errors = ()) -> T:
    """Try again for some seconds while a service is busy or restarting. Silence is slow, and gets one more try."""
    for pause in _RETRY_PAUSES:
        try:
            return attempt()
        except final:
            raise
        except UnavailableError as error:
            if isinstance(error, SilenceError):
                break
            time.sleep(max(pause, error.pause))
    return attempt()


def poll(condition: Callable[[], object], seconds: float, interval: float) -> bool:
    """Like wait_until, but an outage counts only if it lasts to the deadline."""
    outages: list[UnavailableError] = []

    def holds() -> object:
        outages.clear()
        try:
            return condition()
        except UnavailableError as error:
            outages.append(error)
            return False

    held = wait_until(holds, seconds, interval)
    if outages:
        raise outages[0]
    return held


@contextlib.contextmanager
def explained(title: str) -> Iterator[None]:
    """Reword keystoneauth's failures. They are not chained, since Keystone quotes a login that it finds malformed."""
    try:
        yield
    except keystoneauth.HttpError as error:
        message = f"Keystone refused the login with HTTP {error.http_status}."
        if error.http_status in _BUSY or error.http_status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise UnavailableError(f"{message} Try again later.") from None
        raise GpuError(f"{message} Check the cloud's auth_url, credentials, project and domains.") from None
    except keystoneauth.ConnectTimeout as error:
        advice = "Check the service, or raise api_timeout."
        raise SilenceError(f"{title} did not answer: {_cause(error)}. {advice}") from None
    except (keystoneauth.ConnectFailure, keystoneauth.DiscoveryFailure, keystoneauth.UnknownConnectionError) as error:
        raise LostAnswerError(f"Could not reach {title}: {_cause(error)}.") from None
    except keystoneauth.ClientException as error:
        raise GpuError(f"Could not use {title}: {_cause(error)}.") from None


def _cause(error: Exception) -> str:
    """Its text, less the user and password that a URL may hold."""
    return re.sub(r"//\S*@", "//", str(error)).rstrip(".")


def _refusal(summary: str, reply: Any) -> GpuError:
    message = f"{summary}: {_explanation(reply)}."
    if reply.status_code in _BUSY:
        return UnavailableError(f"{message} Try again later.", reply.headers.get("Retry-After", ""))
    kind, advice = _REFUSALS.get(reply.status_code, (GpuError, ""))
    return kind(f"{message} {advice}".rstrip())


def _explanation(reply: Any) -> str:
    try:
        (fault,) = reply.json().values()
        # Placement lists errors and opens each with a stock paragraph. Nova and Keystone give one message.
        text = fault[0]["detail"].split("\n\n", 1)[-1] if isinstance(fault, list) else fault["message"]
    except (AttributeError, LookupError, TypeError, ValueError):
        text = reply.reason
    return " ".join(str(text).split()).rstrip(".")
