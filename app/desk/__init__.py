"""The alert service: turns alerts into cases in PostgreSQL, and lets people and programs act on them."""
