"""The source of a release, or of the working tree, run in processes of its own."""

import io
import json
import os
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIRST = "6f59c14"
NOWHERE = "http://127.0.0.1:9"


@dataclass(frozen=True)
class Release:
    source: Path

    @classmethod
    def from_git(cls, commit, folder):
        """The commit, unpacked into `folder`. Without the history a test skips, but under CI=true it fails."""
        done = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
        if done.returncode:
            stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            stop(f"{commit} needs a git clone with its whole history: {done.stderr.decode().strip()}")
        with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
            archive.extractall(folder, filter="data")
        return cls(Path(folder))

    def environment(self, folder):
        """Nothing of the developer's: no keys, no settings, and no way to a cloud."""
        return {
            "PYTHONPATH": str(self.source / "layers/core"),
            "HOME": str(folder),
            "GPURADAR_ENDPOINT": NOWHERE,
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": NOWHERE,
            "NO_GCE_CHECK": "true",
        }

    def python(self, folder, *arguments, **variables):
        command, environment = [sys.executable, "-P", *arguments], self.environment(folder) | variables
        return subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    def gpuradar(self, folder, *arguments, **variables):
        return self.python(folder, "-m", "gpuradar", *arguments, **variables)

    def answer(self, folder, *arguments, **variables):
        """The JSON of a command that has to succeed."""
        done = self.gpuradar(folder, *arguments, "--json", **variables)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


def as_known_to(old, new):
    """`new`, less the keys that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_known_to(old[key], value) for key, value in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_known_to, old, new))
    return new


WORKING_TREE = Release(ROOT)
