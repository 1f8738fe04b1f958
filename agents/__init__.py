"""The Faust agents and their topics."""
