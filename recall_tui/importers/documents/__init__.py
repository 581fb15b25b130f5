"""The formats whose log is one JSON document."""

FORMATS = ()
