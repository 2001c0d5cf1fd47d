"""JSON requests to one OpenStack service, with its failures put into sentences."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Callable, TypeVar
from urllib.parse import parse_qsl, urlsplit

from .._model.errors import GpuError

with contextlib.suppress(ImportError):  # connection.py reports it, before anything here runs
    from keystoneauth1 import exceptions as keystoneauth

T = TypeVar("T")
R = TypeVar("R")
Json = dict[str, Any]
Version = tuple[int, int]

_RETRY_PAUSES = (0.25, 0.5, 1, 2, 4)
_LONGEST_PAUSE = 15
_BUSY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
_BEHIND_PROXY = (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)
_THREADS = 8  # below the 10 connections that requests keeps open


class NotFoundError(GpuError):
    """The service answered 404."""


class ConflictError(GpuError):
    """The service answered 409: what was read before the write no longer holds."""


class UnavailableError(GpuError):
    """The service is busy or restarting, and the request may be sent again."""

    def __init__(self, message: str, retry_after: str = "") -> None:
        super().__init__(message)
        self.pause = min(int(retry_after), _LONGEST_PAUSE) if retry_after.isdecimal() else 0


@dataclass(frozen=True)
class Api:
    title: str
    service_type: str
    session: Any
    url: str
    version: Version | None = None

    def get(self, path: str, **query: str) -> Json:
        return self.request("GET", path, query=query)

    def find(self, path: str) -> Json | None:
        try:
            return self.get(path)
        except NotFoundError:
            return None

    def pages(self, path: str, key: str, **query: str) -> Iterator[Json]:
        """The rows of every page of a listing."""
        while True:
            page = self.get(path, **query)
            yield from page[key]
            onward = [link["href"] for link in page.get(f"{key}_links", ()) if link["rel"] == "next"]
            if not onward:
                return
            # Only the query is taken: behind a proxy the link names a host that the client cannot reach.
            query = {**query, **dict(parse_qsl(urlsplit(onward[0]).query))}

    def delete(self, path: str) -> None:
        with contextlib.suppress(NotFoundError):
            self.request("DELETE", path)

    def request(self, method: str, path: str, body: Json | None = None, query: dict[str, str] | None = None) -> Json:
        return patiently(lambda: self._send(method, path, body, query))

    def _send(self, method: str, path: str, body: Json | None, query: dict[str, str] | None) -> Json:
        headers = {"Accept": "application/json"}
        if self.version:
            headers["OpenStack-API-Version"] = f"{self.service_type} {dotted(self.version)}"
        # A write that got no answer may have happened, so only a read is sent again.
        may_repeat = method == "GET"
        with explained(self.title, may_repeat):
            reply = self.session.request(
                self.url + path, method, json=body, params=query, headers=headers, raise_exc=False, log=False
            )
        if not reply.ok:
            raise _refusal(f"{self.title} answered {method} {path} with HTTP {reply.status_code}", reply, may_repeat)
        try:
            return dict(reply.json()) if reply.content else {}
        except (TypeError, ValueError):
            raise GpuError(f"{self.title}'s answer to {method} {path} is not JSON. Check its endpoint.") from None


def dotted(version: Version) -> str:
    return "{}.{}".format(*version)


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(work, items))


def patiently(attempt: Callable[[], T]) -> T:
    """Try again for some seconds while a service is busy or restarting."""
    for pause in _RETRY_PAUSES:
        try:
            return attempt()
        except UnavailableError as error:
            time.sleep(max(pause, error.pause))
    return attempt()


@contextlib.contextmanager
def explained(title: str, may_repeat: bool = True) -> Iterator[None]:
    """Reword keystoneauth's failures. They are not chained, since Keystone quotes a login that it finds malformed."""
    try:
        yield
    except keystoneauth.HttpError as error:
        message = f"Keystone refused the login with HTTP {error.http_status}."
        if error.http_status in _BUSY:
            raise UnavailableError(f"{message} Try again later.") from None
        raise GpuError(f"{message} Check the cloud's auth_url, credentials, project and domains.") from None
    except keystoneauth.ConnectTimeout as error:
        raise GpuError(f"{title} did not answer: {_cause(error)}. Check the service, or raise api_timeout.") from None
    except (keystoneauth.ConnectFailure, keystoneauth.DiscoveryFailure) as error:
        kind = UnavailableError if may_repeat else GpuError
        raise kind(f"Could not reach {title}: {_cause(error)}.") from None
    except keystoneauth.ClientException as error:
        raise GpuError(f"Could not use {title}: {_cause(error)}.") from None


def _cause(error: Exception) -> str:
    """Its text, less the user and password that a URL may hold."""
    return re.sub(r"//\S*@", "//", str(error)).rstrip(".")


def _refusal(summary: str, reply: Any, may_repeat: bool) -> GpuError:
    message = f"{summary}: {_explanation(reply)}."
    if reply.status_code in _BUSY or (may_repeat and reply.status_code in _BEHIND_PROXY):
        return UnavailableError(f"{message} Try again later.", reply.headers.get("Retry-After", ""))
    if reply.status_code == HTTPStatus.FORBIDDEN:
        return GpuError(f"{message} Use credentials with the admin role.")
    return {404: NotFoundError, 409: ConflictError}.get(reply.status_code, GpuError)(message)


def _explanation(reply: Any) -> str:
    try:
        (fault,) = reply.json().values()
        # Placement lists errors and opens each with a stock paragraph. Nova and Keystone give one message.
        text = fault[0]["detail"].split("\n\n", 1)[-1] if isinstance(fault, list) else fault["message"]
    except (AttributeError, LookupError, TypeError, ValueError):
        text = reply.reason
    return " ".join(str(text).split()).rstrip(".")
