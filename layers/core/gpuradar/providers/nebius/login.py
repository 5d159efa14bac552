"""Exchanges a service account's key for an access token."""

from __future__ import annotations

from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from gpuradar.providers.context import Context, bearer_header
from gpuradar.providers.errors import ProviderError, advising
from gpuradar.providers.replies import value_at

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

EXCHANGE = "https://auth.eu.nebius.com/oauth2/token/exchange"
ACCOUNT, KEY_ID = "NEBIUS_SERVICE_ACCOUNT_ID", "NEBIUS_PUBLIC_KEY_ID"
KEY, KEY_FILE = "NEBIUS_PRIVATE_KEY", "NEBIUS_PRIVATE_KEY_FILE"
LIFE = timedelta(minutes=5)


def is_set_up(context: Context) -> bool:
    return any(map(context.secret, (ACCOUNT, KEY_ID, KEY, KEY_FILE)))


def log_in(context: Context) -> dict[str, str]:
    """The header that signs a request."""
    import jwt  # a collection with no key does without it

    account, key_id, pem = context.secret(ACCOUNT), context.secret(KEY_ID), _pem(context)
    if missing := [name for name, value in ((ACCOUNT, account), (KEY_ID, key_id), (KEY, pem)) if not value]:
        raise ProviderError(f"set {' and '.join(missing)} too")
    claims = {"iss": account, "sub": account, "exp": context.now + LIFE}
    form = {
        "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
        "requested_token_type": "urn:ietf:params:oauth:token-type:access_token",
        "subject_token": jwt.encode(claims, _private_key(pem), "RS256", {"kid": key_id}),
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
    }
    with advising(dict.fromkeys((400, 401, 403), f"check {ACCOUNT}, {KEY_ID}, the private key and the clock")):
        reply = context.http.post_form(EXCHANGE, form)
    return bearer_header(value_at(reply, "access_token", kind=Annotated[str, Field(min_length=1)]))


def _pem(context: Context) -> str:
    if context.secret(KEY) or not context.secret(KEY_FILE):
        return context.secret(KEY).replace("\\n", "\n")  # as when it is copied out of a JSON file
    try:
        return Path(context.secret(KEY_FILE)).expanduser().read_text("ascii", "ignore")
    except (OSError, RuntimeError):
        raise ProviderError(f"the file in {KEY_FILE} cannot be read; a stack takes the key's text in {KEY}") from None


@lru_cache(maxsize=1)  # checking a key takes a third of a second, and the watch logs in each minute
def _private_key(pem: str) -> RSAPrivateKey:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        key = load_pem_private_key(pem.encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise ProviderError(f"{KEY} or {KEY_FILE} has to hold an RSA private key in PEM form, with no passphrase")
    return key
