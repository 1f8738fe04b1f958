"""The Faust tables, their RocksDB store and their checkpoints."""
