"""Seeded card traffic with labelled attacks, and the places it can be written to."""
