"""The shipped model. Start at `pane_net.py`."""
