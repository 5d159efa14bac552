import pytest

from tests.promises.release import FIRST, Release


@pytest.fixture(scope="session")
def first(tmp_path_factory):
    """The first release, from git."""
    folder = tmp_path_factory.mktemp("first")
    release = Release.from_git(FIRST, folder)
    # The working tree is installed too, and a comparison of it with itself would always pass.
    assert release.python(folder, "-c", "import gpuradar; print(gpuradar.__file__)").stdout.startswith(str(folder))
    return release
