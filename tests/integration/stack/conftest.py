import pytest

from tests.support import moto_stack

stacks = moto_stack.stacks


@pytest.fixture
def stack(mocked_aws, stacks):
    return moto_stack.create_stack(stacks, "radar")
