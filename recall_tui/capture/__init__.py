"""The HTTP recorder: a loopback proxy that stores what a program sends to its model."""
