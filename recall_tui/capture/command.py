"""Running the recorded command as if nothing stood between it and the shell."""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

_FROM_KEYS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
_PASSED_ON = (*_FROM_KEYS, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


async def run_command(command: Sequence[str], env: Mapping[str, str]) -> int:
    """Run it on our terminal and with our open files, and return its exit code as a shell would."""

    def pass_on(number: int) -> None:
        if child.returncode is None and not (number in _FROM_KEYS and _in_foreground()):  # A key signals it too.
            with suppress(ProcessLookupError):
                os.kill(child.pid, number)

    for number in _PASSED_ON:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup, which the command inherits.
            asyncio.get_running_loop().add_signal_handler(number, pass_on, number)
    child = subprocess.Popen(command, env=env, close_fds=False)
    while os.WIFSTOPPED(status := (await asyncio.to_thread(os.waitpid, child.pid, os.WUNTRACED))[1]):
        if _in_foreground():  # The shell waits for us, and takes the terminal back only when we stop too.
            os.kill(os.getpid(), signal.SIGSTOP)
            os.kill(child.pid, signal.SIGCONT)
    child.returncode = os.waitstatus_to_exitcode(status)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def _in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
