"""Measures a rules file on past transactions, from the verdicts that `replay` gives."""
