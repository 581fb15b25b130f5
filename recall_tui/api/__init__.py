"""The one way to write to a session: `Client` for programs, and the `Core` beneath it for our own front ends."""
