"""The jars of Kafka and Debezium, which Maven resolves once into the user's cache, and how to run them."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import click

from app.sandbox.process import Process
from app.sandbox.programs import find_java, find_maven

POM = Path(__file__).with_name("pom.xml")


def fetch_jars(part: Literal["kafka", "debezium"]) -> Path:
    """Return the folder of a part's jars. It appears by a rename, so it is either whole or absent."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    versions = cache / "cardwatch" / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    jars = versions / part
    if jars.is_dir():
        return jars
    versions.mkdir(parents=True, exist_ok=True)
    # One lock for both parts: Maven's own repository is not safe for two writers.
    with (versions / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.is_dir():
            partial = versions / f"{part}.partial"
            _resolve(part, partial)
            partial.rename(jars)
    return jars


def _resolve(part: str, target: Path) -> None:
    maven, java_home = find_maven(), find_java().resolve().parent.parent
    click.echo(f"Fetching the {part} jars into {target.parent} (first run only)", err=True)
    shutil.rmtree(target, ignore_errors=True)
    # Maven writes beside the POM, and an installed package may be read-only.
    pom = shutil.copyfile(POM, target.parent / "pom.xml")
    goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={target}"]
    # -U, or Maven would remember a failed download for a day.
    command = [str(maven), "-q", "-B", "-U", "-f", str(pom), "-P", part, *goal]
    environ = {"JAVA_HOME": str(java_home)} if (java_home / "release").exists() else {}
    Process("Maven", command, target.parent / "maven.log", environ=environ).finish()


def java_command(*arguments: str | Path) -> list[str | Path]:
    """Return the command that runs Java with Kafka on its class path."""
    return [
        find_java(),
        "-XX:+UseSerialGC",
        "-XX:-UsePerfData",  # A killed JVM would leave this file behind.
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-Dorg.slf4j.simpleLogger.showDateTime=true",
        "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
        "-cp",
        fetch_jars("kafka") / "*",
        *arguments,
    ]


def write_properties(path: Path, properties: Mapping[str, object]) -> Path:
    path.write_text("".join(f"{key}={value}\n".replace("\\", "\\\\") for key, value in properties.items()))
    return path
