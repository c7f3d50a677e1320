"""Something that looks like a credential. The unmistakable kinds are already errors of the build."""

from collections.abc import Iterator

from playbind.author.lint.page import Page
from playbind.base.credentials import find_credentials
from playbind.base.diagnostics import Diagnostic, warning
from playbind.format.document import REMEDY


def check_document(page: Page) -> Iterator[Diagnostic]:
    for secret in find_credentials(page.document.text):
        if not secret.certain:
            message = f"this looks like {secret.kind}, and a bundle would carry it"
            yield warning("secret", page.place(secret.start, 0), message, REMEDY)
