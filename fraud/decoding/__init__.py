"""Debezium records in, changes out. `decoder.Decoder` is the way in."""
