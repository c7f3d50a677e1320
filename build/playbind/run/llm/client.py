"""Put one question to a model over HTTP. Retries are the caller's, so that one count bounds them all."""

import json
import os
import re
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from email.utils import mktime_tz, parsedate_tz

import httpx2

from playbind.base.diagnostics import PlaybindError
from playbind.base.machine import is_loopback
from playbind.base.vocabulary import MAX_FILE_BYTES
from playbind.run.llm import anthropic, openai
from playbind.run.llm.api import Api, ApiRequest, Feature, Json, ModelAnswer, NoAnswer, Question

APIS = {"openai": openai.API, "anthropic": anthropic.API}

_RETRIED = (408, 409, 429)
_NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]+)?")
# The word "quota" alone would not do: some servers use it for a limit per minute.
_NO_QUOTA = re.compile(
    r"insufficient_quota|credit_balance_exhausted|billing_(error|hard_limit)"
    r"|(spend|usage)_limit_(exceeded|reached)|credit balance is too low"
)
_NAMES: Mapping[Feature, re.Pattern[str]] = {
    "schema": re.compile(r"schema|grammar|response_format|output_(config|format)", re.IGNORECASE),
    "large-output": re.compile(r"max_(completion_|output_)?tokens"),
    "required-call": re.compile(r"tool.choice"),
}
# What a model rejected once, it rejects in every question. The other features depend on the question.
_LASTING: frozenset[Feature] = frozenset({"required-call", "reasoning", "chat-endpoint"})
# A shorter key is a stand-in such as "none", and to hide it would mangle answers.
_SHORTEST_SECRET = 8
_USE_TLS = "use https, or a tunnel to localhost such as `ssh -L`"


def connect(
    spec: str,
    base_url: str | None = None,
    environment: Mapping[str, str] = os.environ,
    *,
    max_tokens: int | None = None,
) -> "ModelClient":
    """`spec` is MAKER:MODEL. Nothing is sent yet."""
    maker, _, name = spec.strip().partition(":")
    api = APIS.get(maker.lower())
    if not name or not api:
        remedy = "write " + " or ".join(f"{maker}:MODEL" for maker in APIS)
        raise PlaybindError("unknown-model", f'"{spec}" does not name a model', remedy)
    variable = f"{api.variables}_API_KEY"
    key = environment.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise PlaybindError("bad-key", f"{variable} holds a space or an odd character", "copy the key again")
    url = _endpoint(api, base_url or environment.get(f"{api.variables}_BASE_URL") or api.base_url)
    if not key and url.host == httpx2.URL(api.base_url).host:
        raise PlaybindError("no-key", f"{variable} is not set", "set it, or give a local server's --base-url")
    if _is_unencrypted(url):
        if url.userinfo:
            raise PlaybindError("bad-url", "the base URL's login would travel unencrypted", _USE_TLS)
        # A server on the local network seldom needs a key, and the one in the environment is seldom for it.
        key = ""
    is_local = _is_local(url)
    verify: ssl.SSLContext | bool = True
    if is_local and url.scheme == "http":
        # Certificates are slow to load, and a plain local server needs none. An empty context trusts nobody.
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        # Made now, so that its imports do not count against a call's time. No proxy is for this machine.
        # A redirect could take the key anywhere.
        http = httpx2.Client(trust_env=not is_local, verify=verify, follow_redirects=False)
    except (ImportError, ValueError, httpx2.InvalidURL):
        remedy = "check HTTPS_PROXY and ALL_PROXY; a SOCKS proxy needs `pip install socksio`"
        raise PlaybindError("bad-proxy", "the proxy in the environment cannot be used", remedy) from None
    return ModelClient(api, name, max_tokens, url, key, http)


@dataclass(frozen=True)
class ModelClient:
    """Threads may share it."""

    api: Api
    name: str
    max_tokens: int | None
    url: httpx2.URL = field(repr=False)  # which may hold a password
    key: str = field(repr=False)
    http: httpx2.Client
    rejected: set[Feature] = field(default_factory=set)  # by this model, in earlier questions

    def ask(self, question: Question, seconds: float) -> ModelAnswer:
        """Raises `NoAnswer` or `TimeoutError` if another call may work, and else `PlaybindError`."""
        deadline = time.monotonic() + seconds
        request = ApiRequest(
            question=question, model=self.name, max_tokens=self.max_tokens, without=frozenset(self.rejected)
        )
        while True:
            body = self.api.body(request)
            url = self.url.copy_with(path=self.api.reroute(self.url.path, request))
            reply, text = self._post(url, body, deadline)
            if reply.is_success:
                self.rejected.update(request.without & _LASTING)
                return self._answer(reply, text, request)
            # The model has not run, so a request without what was rejected goes at once. Each part goes once.
            rejected = _rejected_features(reply.status_code, text, request.without)
            request = replace(request, without=request.without | rejected)
            if self.api.body(request) == body:
                raise self._failure(reply, text)

    def _post(self, url: httpx2.URL, body: Json, deadline: float) -> tuple[httpx2.Response, str]:
        data, headers, seconds = bytearray(), self.api.headers(self.key), deadline - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        try:
            with self.http.stream("POST", url, json=body, headers=headers, timeout=seconds) as reply:
                for chunk in reply.iter_bytes():
                    data += chunk
                    if len(data) > MAX_FILE_BYTES:
                        raise NoAnswer("the server's reply is over 5 MB")
                    if time.monotonic() > deadline:
                        raise TimeoutError
        except httpx2.TimeoutException:
            raise TimeoutError from None
        except httpx2.HTTPError as problem:
            cause = self._hidden(f"{type(problem).__name__}: {problem}".removesuffix(": "))
            raise NoAnswer(f"cannot reach {self._server}: {cause}") from None
        return reply, self._hidden(data.decode(errors="replace"))

    def _answer(self, reply: httpx2.Response, text: str, request: ApiRequest) -> ModelAnswer:
        try:
            data = json.loads(text)
            # A gateway that has already sent status 200 can report an error only in the body.
            error = data.get("error")
            if error:
                self._require_quota(reply, json.dumps(error))
                raise NoAnswer(f"{self._server} reported an error: {_gist(json.dumps(error))}")
            return self.api.answer(data, request)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise NoAnswer(f"the server's reply is not in this API's format: {_gist(text)}") from None

    def _failure(self, reply: httpx2.Response, text: str) -> NoAnswer | PlaybindError:
        self._require_quota(reply, text)
        message = f"{self._server} answered {reply.status_code}: {_gist(text)}"
        if _should_retry(reply.status_code, reply.headers):
            return NoAnswer(message, _retry_after(reply.headers))
        if reply.is_redirect:
            remedy = "playbind follows no redirect, so give the final address as --base-url"
        elif reply.status_code in (401, 403) and _is_unencrypted(self.url):
            remedy = f"{self.api.variables}_API_KEY is never sent to another machine over http; {_USE_TLS}"
        elif reply.status_code in (401, 403):
            remedy = f"check {self.api.variables}_API_KEY"
        elif "large-output" in _rejected_features(reply.status_code, text, frozenset()):
            remedy = "give a --max-tokens that this model allows"
        elif _should_retry(reply.status_code, {}):
            remedy = "the server says that asking again will not help; check its status or its log"
        else:
            remedy = "check --model and --base-url"
        return PlaybindError("model-refused", message, remedy)

    def _require_quota(self, reply: httpx2.Response, error: str) -> None:
        if reply.status_code == 402 or _NO_QUOTA.search(error):
            message = f"the account at {self._server} has no quota or credit left: {_gist(error)}"
            raise PlaybindError("no-quota", message, "add credit or raise the account's spending limit")

    @property
    def _server(self) -> str:
        return self.url.netloc.decode()

    def _hidden(self, text: str) -> str:
        """Servers quote a wrong key back."""
        if len(self.key) < _SHORTEST_SECRET:
            return text
        return text.replace(self.key, "[key]")


def _endpoint(api: Api, base_url: str) -> httpx2.URL:
    try:
        url = httpx2.URL(base_url.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            base = url.path.rstrip("/")
            if base.endswith(api.path("/").lstrip("/")):
                return url.copy_with(path=base)
            return url.copy_with(path=api.path(base))
    except (httpx2.InvalidURL, ValueError):
        pass
    raise PlaybindError("bad-url", "the base URL cannot be read", "write it like http://localhost:8080/v1")


def _gist(text: str) -> str:
    return " ".join(text[:300].split()) or "(nothing)"


def _is_local(url: httpx2.URL) -> bool:
    # Many local servers print 0.0.0.0 as their address, and a connection to that stays on this machine.
    return is_loopback(url.host) or url.host == "0.0.0.0"


def _is_unencrypted(url: httpx2.URL) -> bool:
    """Whether a request would leave this machine as plain text."""
    return url.scheme == "http" and not _is_local(url)


def _should_retry(status: int, headers: Mapping[str, str]) -> bool:
    verdict = headers.get("x-should-retry", "").lower()
    return verdict == "true" or (verdict != "false" and (status in _RETRIED or status >= 500))


def _retry_after(headers: Mapping[str, str]) -> float:
    """In seconds; 0 if the server does not say."""
    milliseconds, after = headers.get("retry-after-ms", ""), headers.get("retry-after", "")
    if _NUMBER.fullmatch(milliseconds):
        return float(milliseconds) / 1000
    if _NUMBER.fullmatch(after):
        return float(after)
    try:
        date = parsedate_tz(after)
        return max(0, mktime_tz(date) - time.time()) if date else 0
    except (ValueError, OverflowError):
        return 0


def _rejected_features(status: int, text: str, dropped: frozenset[Feature]) -> frozenset[Feature]:
    """The APIs have limits that they do not publish, and each model and compatible server has its own."""
    if status not in (400, 404, 422):
        return frozenset()
    if "reasoning_effort" in text and "reasoning" not in dropped:
        return frozenset({"reasoning"})
    if "reasoning_effort" in text or "v1/responses" in text:
        return frozenset({"chat-endpoint"})
    return frozenset(name for name, words in _NAMES.items() if words.search(text))
