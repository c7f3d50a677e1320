"""What runs inside the namespace: the scripted model, and then the agent tool."""

import fcntl
import json
import socket
import struct
import subprocess
import sys
import threading
from functools import partial
from importlib import import_module
from itertools import chain, islice, repeat
from pathlib import Path

from clients.model import Model, serve

_SET_FLAGS, _UP = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP


def main():
    job = json.load(sys.stdin)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes, "a real agent tool may run only where there is no network"

    client = import_module(f"clients.{job['client']}")
    root, home, temporary = Path(job["root"]), Path(job["scratch"], "home"), Path(job["scratch"], "tmp")
    home.mkdir(exist_ok=True), temporary.mkdir()
    model = Model(client, root, job["script"])
    server = serve(model)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    command, variables = client.prepare(home, job["trusted"], f"http://127.0.0.1:{server.server_port}")
    basics = {
        "HOME": str(home),
        "TMPDIR": str(temporary),
        "PATH": ":".join(job["path"]),
        "SHELL": "/bin/bash",
    }
    # A file, since a pipe would stay open as long as any process that the tool left behind.
    with (home.parent / "output").open("w+") as output:
        options = {"cwd": root / job["folder"], "env": basics | variables | job["variables"]}
        options |= {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        turns = getattr(client, "turns", partial(_turns, client))(command, "Do the work.", **options)
        for exit_code in islice(turns, 1 + job["script"].count(["stop"])):
            if exit_code or not model.scripts["main"]:
                break
        output.seek(0)
        json.dump({"requests": model.log, "exit_code": exit_code, "output": output.read()}, sys.stdout)


def _turns(client, command, prompt, **options):
    """Give the prompt again and again, in one session. Yields the exit code after each turn."""
    for flags in chain([client.FIRST], repeat(client.AGAIN)):
        yield subprocess.run([*command, *flags, prompt], **options).returncode


if __name__ == "__main__":
    main()
