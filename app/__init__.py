"""What is started: the Faust worker, the command line, the desk and the sandbox."""


def __getattr__(name: str) -> object:
    """Build the Faust app when `faust -A app` asks for it, so that other commands never import Faust."""
    if name != "app":
        raise AttributeError(name)
    from app.worker import app

    return app
