import pytest

from gpuradar.pipeline.publish.causes import cause_of


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("no credentials: set LAMBDA_API_KEY", "no-credentials"),
        ("host/path answered HTTP 401: the credentials were refused", "refused"),
        ("no exchange rate for EUR (host/path answered HTTP 404)", "no-exchange-rate"),
        ("host/path answered HTTP 404", "not-found"),
        ("host/path answered HTTP 429: too many requests", "rate-limited"),
        ("host/path answered HTTP 400", "rejected"),
        ("host/path answered HTTP 503", "server-error"),
        ("cannot connect to host", "unreachable"),
        ("host/path did not answer in time", "timeout"),
        ("the reply held no offers", "empty"),
        ("host/path answered with damaged gzip", "bad-reply"),
        ("unexpected KeyError: 'account 1234'", "other"),
    ],
)
def test_a_failure_is_published_only_as_its_kind(error, cause):
    assert cause_of(error) == cause
