import stat

import pytest

from gpuradar.drafts import Draft


@pytest.mark.parametrize(("committed", "content"), [(True, b"new"), (False, b"old")])
def test_the_target_changes_only_on_commit_and_no_draft_is_left(tmp_path, committed, content):
    target = tmp_path / "prices.csv"
    target.write_bytes(b"old")
    with Draft(target) as draft:
        draft.write(b"new")
        assert target.read_bytes() == b"old"
        if committed:
            draft.commit()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == {target: content}


def test_a_private_draft_is_closed_to_others_before_anything_is_written(tmp_path):
    with Draft(tmp_path / "rows") as draft, draft.open(private=True):
        (path,) = tmp_path.iterdir()
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
