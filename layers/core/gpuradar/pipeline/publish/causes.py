"""The kind of a collection's failure, which may be published. Its text may not, since it can name an account."""

import re

# The first that fits. It goes by the text, since that is all that a head has kept since the first release.
_CAUSES = {
    "no-credentials": r"no credentials|needs AWS credentials",
    "no-exchange-rate": r"no exchange rate",
    "rate-limited": r"HTTP 429|Throttl|RequestLimitExceeded",
    "refused": r"HTTP 40[13]|(was|were) refused|AccessDenied|Unauthorized|AuthFailure|ExpiredToken|InvalidClientToken",
    "not-found": r"HTTP (404|410)",
    "server-error": r"HTTP 5\d\d",
    "rejected": r"HTTP 4\d\d",
    "unreachable": r"cannot connect|TLS certificate",
    "timeout": r"in time|time ran out|did not finish",
    "empty": r"held no offers|was empty",
    "bad-reply": r"answered with|broke off|rows are bad|redirects|over the limit|the reply",
}


def cause_of(error: str) -> str:
    return next((cause for cause, pattern in _CAUSES.items() if re.search(pattern, error)), "other")
