"""The public `Client` and its agent handle: they check arguments, then call down."""
