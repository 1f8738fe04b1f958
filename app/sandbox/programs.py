"""Finds Java, Maven and PostgreSQL, or says in one line what to install."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from app.sandbox.errors import SandboxError

LEAST_JAVA = 17
# Where package managers put programs that they leave off the PATH.
JAVA_FOLDERS = ("usr/lib/jvm/*/bin", "opt/homebrew/opt/openjdk*/bin", "usr/local/opt/openjdk*/bin")
POSTGRES_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)


def find_java() -> Path:
    home = os.environ.get("JAVA_HOME")
    preferred = [Path(home, "bin", "java")] if home else []
    for java in preferred + _candidates("java", JAVA_FOLDERS):
        if _java_version(java) >= LEAST_JAVA:
            return java
    raise _missing(f"Java {LEAST_JAVA} or newer", apt="default-jre-headless", dnf="java-21-openjdk", brew="openjdk")


def find_maven() -> Path:
    for maven in _candidates("mvn", ()):
        return maven
    raise _missing("Maven", apt="maven", dnf="maven", brew="maven")


def find_postgres() -> Path:
    """Return the folder of the server's programs."""
    for server in _candidates("postgres", POSTGRES_FOLDERS):
        return server.resolve().parent
    raise _missing("the PostgreSQL server", apt="postgresql", dnf="postgresql-server", brew="postgresql@17")


def _candidates(program: str, folders: tuple[str, ...]) -> list[Path]:
    """List the program on the PATH, then its other copies, newest first."""
    on_path = shutil.which(program)
    others = [path for folder in folders for path in Path("/").glob(f"{folder}/{program}")]
    others.sort(key=lambda path: [int(number) for number in re.findall(r"\d+", str(path))], reverse=True)
    return [Path(on_path).absolute(), *others] if on_path else others


def _java_version(java: Path) -> int:
    try:
        banner = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    except OSError:
        return 0
    version = re.search(r'version "(\d+)', banner)
    return int(version[1]) if version else 0


def _missing(what: str, *, apt: str, dnf: str, brew: str) -> SandboxError:
    return SandboxError(f"the sandbox needs {what}: apt install {apt}, dnf install {dnf} or brew install {brew}")
