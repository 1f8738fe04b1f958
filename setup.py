"""Compile the modules that run for every transaction. They are plain typed Python, and also run uncompiled."""

from pathlib import Path

from mypyc.build import mypycify
from setuptools import setup

COMPILED = [line for line in Path("compiled.txt").read_text().splitlines() if not line.startswith("#")]

setup(
    ext_modules=mypycify(
        ["--config-file=", "--ignore-missing-imports", "--follow-imports=silent", *COMPILED], group_name="cardwatch"
    )
)
