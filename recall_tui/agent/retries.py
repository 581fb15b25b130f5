"""Which failed requests are tried again, and after how long."""

from __future__ import annotations

from pydantic_ai import exceptions as failures

# A busy provider recovers in its own time. Any other fault that lasts needs the user, who should hear of it soon.
_BUSY = (failures.ModelRateLimitError, failures.ModelUnavailableError)
_PASSING = (failures.ModelServerError, failures.ModelConnectionError, failures.ModelEmptyResponseError)
_ATTEMPTS = 4
_LONGEST_STEP = 60
_PATIENCE = 600


class Retries:
    """The waits of one request."""

    def __init__(self) -> None:
        self._waited = 0.0
        self._step = 0.5
        self._faults = 0

    @property
    def progress(self) -> str:
        """What a notice adds once the wait has grown long."""
        return f" ({self._waited:.0f} s of at most {_PATIENCE} s)" if self._waited > 10 else ""

    def wait_after(self, error: Exception) -> float | None:
        """Return the seconds to wait before the next attempt, or None to give up."""
        asked: float | None = getattr(error, "retry_after", None)
        if isinstance(error, _BUSY):
            wait = max(asked or 0, self._step)
        elif isinstance(error, _PASSING) and self._faults + 1 < _ATTEMPTS:
            self._faults += 1
            wait = self._step if asked is None else asked
        else:
            return None
        self._step = min(self._step * 2, _LONGEST_STEP)
        self._waited += wait
        return wait if self._waited <= _PATIENCE else None
