"""The rules engine: a rules file becomes a `RuleSet`, which scores a transaction against the history of its card."""
