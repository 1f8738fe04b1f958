"""Scores files with the worker's own code. `verdicts.final_verdicts` is the way in."""
