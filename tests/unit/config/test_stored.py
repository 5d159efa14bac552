import pytest

from gpuradar.config import stored
from gpuradar.config.loader import STORED
from gpuradar.errors import InputError
from gpuradar.store.folder import FolderBlobs

TEXT = "# ours\nrules:\n  - name: first\n  - name: second\n"


@pytest.fixture
def blobs(tmp_path):
    stored.push(blobs := FolderBlobs(tmp_path), TEXT)
    return blobs


def rules(blobs):
    found = stored.read(blobs)
    return [rule.name for rule in found.config.rules], found.is_damaged


@pytest.mark.parametrize("left", [None, "", "# ours\n", "# ours\nrules:\n", TEXT[:-4], TEXT[:26], "{}", "[]", "null"])
def test_the_copy_stands_in_for_a_damaged_configuration(blobs, left):
    blobs.delete(STORED) if left is None else blobs.put(STORED, left.encode())
    assert (stored.keep_copy(blobs), rules(blobs)) == (False, (["first", "second"], True))


@pytest.mark.parametrize("left", [b"", b"rules: ["])
def test_with_no_copy_a_damaged_configuration_is_an_error_and_not_the_default(blobs, left):
    blobs.delete(stored.COPY)
    blobs.put(STORED, left)
    with pytest.raises(InputError, match="`gpuradar config push` stores it again"):
        stored.read(blobs)


def test_a_file_that_was_stored_by_other_means_is_in_force_and_gets_a_copy(blobs):
    blobs.put(STORED, b"rules: [{name: third}]")
    assert stored.keep_copy(blobs)
    blobs.delete(STORED)
    assert rules(blobs) == (["third"], True)


def test_the_default_is_in_force_if_nothing_or_an_empty_file_was_pushed(blobs, tmp_path):
    stored.push(blobs, "")
    assert rules(blobs) == rules(FolderBlobs(tmp_path / "new")) == (["a100-spot-drops"], False)
