"""Contain a command in a Windows job object, which ends all its processes when its last handle closes."""

import ctypes
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import wintypes
from typing import Any

assert sys.platform == "win32"

_CREATE_SUSPENDED = 0x4
_PROCESS_ALL_ACCESS = 0x1FFFFF
_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000


class _BasicLimits(ctypes.Structure):
    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set_sizes", ctypes.c_size_t * 2),
        ("active_process_limit", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
    )


class _ExtendedLimits(ctypes.Structure):
    _fields_ = (
        ("basic", _BasicLimits),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE


@contextmanager
def contained(command: str, options: dict[str, Any]) -> Iterator[subprocess.Popen[bytes]]:
    with ExitStack() as stack:
        # It starts suspended, so that it can have no child before it is in the job.
        process = stack.enter_context(
            subprocess.Popen(command, shell=True, creationflags=_CREATE_SUSPENDED, **options)
        )
        stack.callback(process.kill)
        job = _owned(stack, _kernel.CreateJobObjectW(None, None))
        limits = _ExtendedLimits(basic=_BasicLimits(flags=_KILL_ON_JOB_CLOSE))
        size = ctypes.sizeof(limits)
        _checked(
            _kernel.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), size)
        )
        handle = _owned(stack, _kernel.OpenProcess(_PROCESS_ALL_ACCESS, False, process.pid))
        _checked(_kernel.AssignProcessToJobObject(job, handle))
        # Popen has closed the thread's handle, which ResumeThread would need.
        _checked(ctypes.WinDLL("ntdll").NtResumeProcess(handle) == 0)
        yield process


def _owned(stack: ExitStack, result: int | None) -> wintypes.HANDLE:
    handle = wintypes.HANDLE(_checked(result))
    stack.callback(_kernel.CloseHandle, handle)
    return handle


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result
