"""Fraud scoring as pure logic: no I/O, no clock and no Faust."""
