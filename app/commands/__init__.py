"""One module for each `cardwatch` command, holding a click command named `command`."""
