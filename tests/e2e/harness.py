"""What every end-to-end test does first and last."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path


class Failure(Exception):
    pass


def expect(holds: object, otherwise: object) -> None:
    if not holds:
        raise Failure(otherwise)


def passed(what: str) -> None:
    print("ok  ", what, flush=True)


def run(test: Callable[[Path, Path], None]) -> None:
    """Calls the test with the lateen binary and a scratch folder, which is kept if it fails."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--control", default="lateen", help="the lateen binary")
    name = parser.parse_args().control
    binary = Path(shutil.which(name) or sys.exit(f"{name}: not found")).absolute()
    scratch = Path(tempfile.mkdtemp(prefix="lateen-"))
    try:
        test(binary, scratch)
    except (Failure, OSError) as error:
        sys.exit(f"FAIL {error}\nlogs: {scratch}")
    shutil.rmtree(scratch, ignore_errors=True)
