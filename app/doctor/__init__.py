"""Checks of a deployment. They only read, and each fault comes with its fix."""
