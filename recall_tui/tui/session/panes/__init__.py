"""The tabs under the window. `PANES` in ../panels.py lists them."""
