"""Run a shell command within limits, so that nothing it starts outlives it, or outlives playbind."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

_TAIL_LINES = 20
_TAIL_BYTES = 3000
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_POLL_SECONDS = 0.1
_PIPE = re.compile(r"(?<![|>\\])\|(?![|&])")
_NO_PIPEFAIL = "{shell} hides failures inside a pipeline; write to a file and read that, or call a script"


class Outcome(NamedTuple):
    exit_code: int | None  # None if it could not start or passed a limit; -N if signal N ended it
    failure: str | None  # in words, such as "exit code 3" or "timed out after 5 s"; None if it succeeded


def run_command(
    command: str,
    folder: Path,
    output: IO[bytes],
    *,
    timeout: float,
    max_output_bytes: int = 100 * 10**6,
    stdin: bytes = b"",
    clock: Callable[[], float] = time.monotonic,
) -> Outcome:
    """A list of commands stops at the first that fails, and a pipeline fails if any part does.

    `output` takes both of its streams. It is a real file, since a child that is left running would hold a
    pipe open. Its size is polled, so it may grow past the limit before the command is ended.
    """
    try:
        # Always a file of its own: our standard input may be an MCP client's.
        with TemporaryFile() as given:
            given.write(stdin)
            given.seek(0)
            options = {"cwd": folder, "stdin": given, "stdout": output, "stderr": output}
            with _contained(_strict(command), options) as process:
                deadline = clock() + timeout
                while clock() < deadline:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(min(timeout, _POLL_SECONDS))
                    if os.fstat(output.fileno()).st_size > max_output_bytes:
                        return Outcome(None, f"printed more than {max_output_bytes / 10**6:g} MB")
                    if process.returncode is not None:
                        return _outcome(process.returncode)
                return Outcome(None, f"timed out after {timeout:g} s")
    except (OSError, ValueError) as problem:
        return Outcome(None, f"could not be run: {problem}")


def output_tail(output: IO[bytes]) -> tuple[str, ...]:
    output.seek(max(0, output.seek(0, os.SEEK_END) - _TAIL_BYTES))
    text = _TERMINAL_CODES.sub("", output.read(_TAIL_BYTES).decode(errors="replace"))
    return tuple(text.rstrip().expandtabs().splitlines()[-_TAIL_LINES:])


def _outcome(code: int) -> Outcome:
    if code > 0:
        return Outcome(code, f"exit code {code}")
    if code < 0:
        return Outcome(code, f"ended by signal {-code}")
    return Outcome(0, None)


if sys.platform == "win32":
    from playbind.base.windows_job import contained as _contained

    def _strict(command: str) -> str:
        """cmd would run the first line alone, and forget all but the last command of a pipeline."""
        if _PIPE.search(re.sub(r'"[^"\n]*"|\^.', "", command)):
            raise ValueError(_NO_PIPEFAIL.format(shell="cmd"))
        lines = [line for line in command.replace("^\n", "").split("\n") if line.strip()]
        if len(lines) == 1:
            return lines[0]
        return " && ".join(f"({line})" for line in lines)

else:
    # A reader that leaves early, as `head` and `grep -q` do, would kill the writer before its result is
    # known. So a relay in each pipe takes the rest, up to 100 MB. `yes` only ever ends by being cut off.
    _PIPEFAIL = (
        "set -o pipefail; "
        "playbind_relay() { command -p cat || command -p head -c 100000000 >/dev/null; }; "
        'yes() { command yes "$@" || :; }; '
    )

    def _strict(command: str) -> list[str]:
        """The arguments of a shell that runs `command`, and passes over no failure."""
        relayed = _with_relays(command)
        script = _stopping_at_failure(relayed)
        if relayed == command:
            return ["/bin/sh", "-c", script]
        return [*_pipefail_shell(), "-c", _PIPEFAIL + script]

    def _with_relays(command: str) -> str:
        """A bar is an operator, and not quoted text, if a second bar after it is a syntax error."""
        bars = [match.end() for match in _PIPE.finditer(command)]
        if bars and _is_complete(f"{command}\n"):
            for end in reversed(bars):
                if not _is_complete(f"{command[:end]} |{command[end:]}\n"):
                    command = f"{command[:end]} playbind_relay |{command[end:]}"
        return command

    @cache
    def _pipefail_shell() -> tuple[str, ...]:
        """Debian's sh lacks the option. With these two, bash behaves like that sh."""
        for shell in (("/bin/sh",), ("bash", "--posix", "-O", "xpg_echo")):
            with suppress(OSError):
                if subprocess.run([*shell, "-c", "set -o pipefail"], capture_output=True).returncode == 0:
                    return shell
        raise ValueError(_NO_PIPEFAIL.format(shell="without bash, this sh"))

    def _stopping_at_failure(command: str) -> str:
        """`set -e` alone passes over a failed `a && b` or `! a`, so each line's status is returned again."""
        # A semicolon is an operator, and not quoted text, if a second one after it is a syntax error.
        is_list = ";" in command and not _is_complete(command.replace(";", "; ;") + "\n")
        if "\n" not in command.strip() and not is_list:
            return command
        script, pending = 'playbind_return() { return "$1"; }; set -e; ', ""
        for line in command.split("\n"):
            pending += f"{line}\n"
            if _is_complete(pending):
                script, pending = f"{script}{pending}playbind_return $?; ", ""
        return script + pending

    def _is_complete(lines: str) -> bool:
        """Whether no quote, loop or here-document is open after `lines`. The shell only parses them."""
        parse = ["/bin/sh", "-n"]
        return not subprocess.run(parse, input=os.fsencode(f"{{ {lines}}}"), capture_output=True).returncode

    # It waits for the end of a pipe that only we hold, so it acts even if we are killed outright.
    _WATCHDOG = ("/bin/sh", "-c", 'read -r group && { read -r _; kill -s KILL -- "-$group"; }')

    @contextmanager
    def _contained(command: list[str], options: dict[str, Any]) -> Iterator[subprocess.Popen[bytes]]:
        quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        # Children inherit this file, so it marks those that leave both their session and their parent.
        mark = options["stdin"].fileno()
        with (
            subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, start_new_session=True, **quiet) as watchdog,
            subprocess.Popen(command, start_new_session=True, pass_fds=[mark], **options) as process,
        ):
            try:
                assert watchdog.stdin
                os.write(watchdog.stdin.fileno(), b"%d\n" % process.pid)
                yield process
            finally:
                for target in (-process.pid, *_descendants(process.pid, mark)):
                    with suppress(ProcessLookupError, PermissionError):
                        os.kill(target, signal.SIGKILL)
                watchdog.kill()

    def _descendants(leader: int, mark: int) -> set[int]:
        """Also those that left the process group, as `timeout` does, or the session."""
        parents = _parents()
        family = set()
        for pid, parent in parents.items():
            with suppress(OSError):
                # Another thread's new child holds our files for a moment.
                if os.getsid(pid) == leader or (os.getpid() not in (pid, parent) and _holds(pid, mark)):
                    family.add(pid)
        children = set(family)
        while children:
            children = {pid for pid, parent in parents.items() if parent in children} - family
            family |= children
        return family

    def _holds(pid: int, mark: int) -> bool:
        """Whether it has our file `mark` under that number or as its input. Only Linux can tell."""
        ours = Path(f"/proc/self/fd/{mark}")
        links = (Path(f"/proc/{pid}/fd/{number}") for number in (0, mark))
        # Names first, since to look at a stranger's file could hang on a network disk.
        return any(
            link.is_symlink() and link.readlink() == ours.readlink() and link.samefile(ours) for link in links
        )

    def _parents() -> dict[int, int]:
        parents = {}
        for file in Path("/proc").glob("[0-9]*"):  # a container may have no `ps`
            with suppress(OSError, IndexError):
                parents[int(file.name)] = int((file / "stat").read_bytes().rpartition(b")")[2].split()[1])
        if not parents:
            with suppress(OSError):
                listing = subprocess.run(
                    ["ps", "-A", "-o", "pid=", "-o", "ppid="], capture_output=True
                ).stdout
                parents = {int(pid): int(parent) for pid, parent in map(bytes.split, listing.splitlines())}
        return parents
