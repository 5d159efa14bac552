"""What to do about each of AWS's refusals."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from gpuradar.providers.aws.signed import NoCredentialsError, RefusalError
from gpuradar.providers.errors import ProviderError

_REMEDIES = {
    **dict.fromkeys(
        ("UnauthorizedOperation", "AccessDenied"), "allow {call} for this identity, and in any service control policy"
    ),
    **dict.fromkeys(
        ("AuthFailure", "OptInRequired", "UnrecognizedClient", "InvalidClientTokenId"),
        "check the credentials, and enable the region or leave it out of the entry",
    ),
    **dict.fromkeys(("ExpiredToken", "RequestExpired"), "renew the credentials, and check the clock"),
    **dict.fromkeys(("RequestLimitExceeded", "TooManyRequests", "Throttling"), "it is asked again at its next turn"),
    "InvalidAction": "the region does not have the call",
    "MaxConfigLimitExceeded": "AWS takes no new request for a day, so only those that it has scored are repeated",
    "TargetCapacityLimitExceeded": "AWS ties the limit to your recent use of spot; lower `machines`",
    "CapacityBlockDescribeLimitExceeded": "it throttles, or the account's quota for Capacity Blocks is 0",
}


def code_of(error: RefusalError) -> str:
    """The code without `Exception`, which some have only at times."""
    return error.code.removesuffix("Exception")


@contextmanager
def with_remedy() -> Iterator[None]:
    try:
        yield
    except NoCredentialsError:
        raise ProviderError("no AWS credentials were found; set AWS_PROFILE, or the variables of a key") from None
    except RefusalError as error:
        if remedy := _REMEDIES.get(code_of(error)):
            raise ProviderError(f"{error}; {remedy.format(call=error.call)}") from None
        raise
