"""The values of JSON Schema's `format` that are checked.

jsonschema checks five of them by itself. It skips the others unless optional packages happen to be installed,
and a run must give the same result everywhere, so those are written here.
"""

import re
from collections.abc import Callable
from typing import Final, NamedTuple

from jsonschema import FormatChecker

_CHECKER = FormatChecker(["date", "ipv4", "ipv6", "regex", "uuid"])
_HOUR_MINUTE = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_TIME = rf"{_HOUR_MINUTE}:(?:[0-5][0-9]|60)(?:\.[0-9]++)?(?:[Zz]|[+-]{_HOUR_MINUTE})"
_DURATION = (
    r"P(?:[0-9]++W|(?=.)(?:[0-9]++Y)?(?:[0-9]++M)?(?:[0-9]++D)?"
    r"(?:T(?=.)(?:[0-9]++H)?(?:[0-9]++M)?(?:[0-9]++S)?)?)"
)
_LABEL = r"(?!-)[A-Za-z0-9-]{1,63}+(?<!-)"
_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~\x80-\U0010ffff-]++"
_MAILBOX = rf'{_ATOM}(?>\.{_ATOM})*+|"(?>[ !#-\[\]-~]|\\[ -~])*+"'
_POINTER = r"(?>/(?>[^~/]|~[01])*+)*+"

# From RFC 3986, with the characters beyond ASCII that RFC 3987 adds.
_PLAIN = r"[A-Za-z0-9._~!$&'()*+,;=\xa0-\U0010ffff-]|%[0-9A-Fa-f]{2}"
_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*+:"
_AUTHORITY = rf"//(?:(?>{_PLAIN}|:)*+@)?(?:\[[0-9A-Za-z:.]++\]|(?>{_PLAIN})*+)(?::[0-9]*+)?(?![^/?#])"
_AFTER_SCHEME = rf"(?:{_AUTHORITY}|(?!//))(?>{_PLAIN}|[:@/?])*+(?:#(?>{_PLAIN}|[:@/?])*+)?"
_IRI = _SCHEME + _AFTER_SCHEME
_IRI_REFERENCE = rf"(?:{_SCHEME}|(?![^/?#:]*+:)){_AFTER_SCHEME}"


class StringFormat(NamedTuple):
    """`fits` may also refuse a text by raising `ValueError`."""

    fits: Callable[[str], object]
    example: str  # shown with a refusal, so that a model knows what to write


def _matching(pattern: str) -> Callable[[str], object]:
    return lambda text: re.fullmatch(pattern, text)


def _in_ascii(fits: Callable[[str], object]) -> Callable[[str], object]:
    return lambda text: text.isascii() and fits(text)


def _checked_by_jsonschema(name: str) -> Callable[[str], object]:
    return lambda text: _CHECKER.conforms(text, name)


def _date_time(text: str) -> object:
    return _CHECKER.conforms(text[:10], "date") and re.fullmatch(f"[Tt]{_TIME}", text[10:])


def _hostname(text: str) -> object:
    if len(text) > 253:
        return False
    return re.fullmatch(rf"{_LABEL}(?>\.{_LABEL})*+", text.encode("idna").decode())


def _email(text: str) -> object:
    mailbox, _, host = text.rpartition("@")
    if not re.fullmatch(_MAILBOX, mailbox):
        return False
    if host.startswith("[IPv6:") and host.endswith("]"):
        return _CHECKER.conforms(host[6:-1], "ipv6")
    if host.startswith("[") and host.endswith("]"):
        return _CHECKER.conforms(host[1:-1], "ipv4")
    return _hostname(host)


FORMATS: Final = {
    "date": StringFormat(_checked_by_jsonschema("date"), "2026-03-09"),
    "time": StringFormat(_matching(_TIME), "14:30:00Z"),
    "date-time": StringFormat(_date_time, "2026-03-09T14:30:00Z"),
    "duration": StringFormat(_matching(_DURATION), "P1DT12H"),
    "email": StringFormat(_in_ascii(_email), "name@example.com"),
    "idn-email": StringFormat(_email, "name@example.com"),
    "hostname": StringFormat(_in_ascii(_hostname), "www.example.com"),
    "idn-hostname": StringFormat(_hostname, "www.example.com"),
    "ipv4": StringFormat(_checked_by_jsonschema("ipv4"), "192.0.2.1"),
    "ipv6": StringFormat(_checked_by_jsonschema("ipv6"), "2001:db8::1"),
    "uri": StringFormat(_in_ascii(_matching(_IRI)), "https://example.com/page"),
    "uri-reference": StringFormat(_in_ascii(_matching(_IRI_REFERENCE)), "../page#part"),
    "iri": StringFormat(_matching(_IRI), "https://example.com/page"),
    "iri-reference": StringFormat(_matching(_IRI_REFERENCE), "../page#part"),
    "uri-template": StringFormat(_matching(r"(?>[^{}\s]|\{[^{}\s]++\})*+"), "/orders/{id}"),
    "uuid": StringFormat(_checked_by_jsonschema("uuid"), "3e4666bf-d5e5-4aa7-b8ce-cefe41c7568a"),
    "json-pointer": StringFormat(_matching(_POINTER), "/orders/0"),
    "relative-json-pointer": StringFormat(_matching(rf"(?:0|[1-9][0-9]*+)(?:#|{_POINTER})"), "1/total"),
    "regex": StringFormat(_checked_by_jsonschema("regex"), "^[a-z]+$"),
}


def has_format(text: str, name: str) -> bool:
    """True for a format that is not known, as JSON Schema asks."""
    try:
        return name not in FORMATS or bool(FORMATS[name].fits(text))
    except (ValueError, OverflowError):
        return False
