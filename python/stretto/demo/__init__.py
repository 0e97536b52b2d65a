"""Trains a small transformer on Stretto. Run it with `python -m stretto.demo`."""
