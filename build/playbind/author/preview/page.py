"""The page as one HTML file, the same whether it is served or saved."""

import gzip
import json
from base64 import b64encode
from importlib.resources import files
from string import Template

from playbind.author.preview.snapshot import Snapshot
from playbind.base.fingerprint import digest

# Bytes of data past which a browser takes longer to read them as HTML than to unpack them.
_PACK_ABOVE = 2_000_000


def page(snapshot: Snapshot | None = None) -> bytes:
    """Without a snapshot, the page asks its server for one, and again after each save."""
    folder = files("playbind.author.preview") / "static"
    names = sorted(file.name for file in folder.iterdir() if file.name.endswith((".html", ".css", ".js")))
    static = {name: (folder / name).read_text(encoding="utf-8") for name in names}
    # An import map lets the modules stay as they are written, with nothing to fetch.
    modules = {
        name: f"data:text/javascript;base64,{b64encode(text.encode()).decode()}"
        for name, text in static.items()
        if name.endswith(".js")
    }
    data = b"null" if snapshot is None else _embedded(snapshot.encode(saved=True))
    return (
        Template(static["page.html"])
        .substitute(
            nonce=digest(data),  # no document can hold its own hash
            connect="'self'" if snapshot is None else "'none'",
            styles="\n".join(text for name, text in static.items() if name.endswith(".css")),
            modules=json.dumps({"imports": modules}),
            data=data.decode(),
        )
        .encode()
    )


def _embedded(data: bytes) -> bytes:
    """JSON with no "<", so that no text in it can end its element: the data, or a string of it packed."""
    if len(data) > _PACK_ABOVE:
        return b'"%s"' % b64encode(gzip.compress(data, compresslevel=4, mtime=0))
    return data.replace(b"<", b"\\u003c")
