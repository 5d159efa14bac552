"""A stack's secrets: the Slack webhook in Secrets Manager, the rest in Parameter Store at PREFIX/SCOPE/VARIABLE."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gpuradar.deployment.secrets import BOT, BOT_VARIABLES, NOTIFY
from gpuradar.errors import InputError
from gpuradar.inputs.spelling import did_you_mean
from gpuradar.notify.settings import ALERT_TOPIC, SLACK_WEBHOOK, check_url, check_variable
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.secret_names import add_name, read_names, remove_name
from gpuradar.store.aws import client, translated
from gpuradar.store.table import Table

SLASH = "slash"  # the scope that only the public /gpu function reads
SIGNING_SECRET = "SLACK_SIGNING_SECRET"
NO_WEBHOOK = "none"  # a secret cannot be empty
CACHE_SECONDS = 60
MAX_BYTES = 4096  # of a standard parameter


@dataclass
class StackSecrets:
    table: Table
    prefix: str
    webhook_secret: str
    alert_topic: str
    region: str | None = None
    clock: Callable[[], float] = time.monotonic
    _cache: dict[str, tuple[float, dict[str, str]]] = field(default_factory=dict, init=False, repr=False)

    def read(self, scope: str) -> Mapping[str, str]:
        cached = self._cache.get(scope)
        if cached is None or self.clock() >= cached[0]:
            cached = self._cache[scope] = (self.clock() + CACHE_SECONDS, self._fetch(scope))
        return cached[1]

    def forget(self) -> None:
        self._cache.clear()

    def names(self) -> set[str]:
        return set(read_names(self.table))

    def put(self, scope: str, name: str, value: str) -> None:
        """Store a secret, and only then list its name, so that a provider is never on without its key."""
        path, value = self._path(scope, name), value.strip()
        if not 0 < len(value.encode()) <= MAX_BYTES:
            raise InputError(f"{name} must hold 1 to {MAX_BYTES:,} bytes")
        if name == SIGNING_SECRET and value.startswith(("xox", "xapp-", "http")):
            raise InputError(f"that is a token or a URL. {name} is the Signing Secret in the app's Basic Information")
        if name == SLACK_WEBHOOK:
            try:
                check_url(value)
            except ValueError as error:
                raise InputError(f"{name} {error}") from None
            self._set_webhook(value)
        else:
            with translated(f"store {path}"):
                self._ssm.put_parameter(Name=path, Value=value, Type="SecureString", Overwrite=True)
            add_name(self.table, scope, name)
        self._cache.pop(scope, None)

    def remove(self, scope: str, name: str) -> None:
        """Delete a secret. One that is not there is no error."""
        path = self._path(scope, name)
        if name == SLACK_WEBHOOK:
            self._set_webhook(NO_WEBHOOK)
        else:
            remove_name(self.table, scope, name)
            with translated(f"remove {path}"), suppress(self._ssm.exceptions.ParameterNotFound):
                self._ssm.delete_parameter(Name=path)
        self._cache.pop(scope, None)

    def unlisted(self) -> list[tuple[str, str]]:
        """The scope and name of each stored secret that the table does not list. No value is decrypted."""
        with translated(f"list {self.prefix}"):
            pages = self._ssm.get_paginator("get_parameters_by_path").paginate(Path=self.prefix, Recursive=True)
            paths = [path.removeprefix(f"{self.prefix}/").partition("/") for path in pages.search("Parameters[].Name")]
        listed = {*read_names(self.table), *read_names(self.table, NOTIFY)}
        return [(scope, name) for scope, _, name in paths if scope == scope_of(name) and name not in listed]

    def _fetch(self, scope: str) -> dict[str, str]:
        # By name: a right to read a path would reach every scope below it.
        names = read_names(self.table, NOTIFY) if scope == NOTIFY else _variables(scope)
        values = {}
        for name in names:
            path = f"{self.prefix}/{NOTIFY if scope == BOT else scope}/{name}"
            with translated(f"read {path}"), suppress(self._ssm.exceptions.ParameterNotFound):
                values[name] = self._ssm.get_parameter(Name=path, WithDecryption=True)["Parameter"]["Value"].strip()
        if scope == NOTIFY:
            with translated("read the Slack webhook's secret"):
                webhook = self._manager.get_secret_value(SecretId=self.webhook_secret)["SecretString"].strip()
            values.setdefault(ALERT_TOPIC, self.alert_topic)
            if webhook != NO_WEBHOOK:
                values[SLACK_WEBHOOK] = webhook
        return values

    def _set_webhook(self, value: str) -> None:
        with translated("store the Slack webhook"):
            self._manager.put_secret_value(SecretId=self.webhook_secret, SecretString=value)

    def _path(self, scope: str, name: str) -> str:
        if scope not in (NOTIFY, SLASH, *PROVIDERS):
            hint = did_you_mean(scope, [*PROVIDERS, NOTIFY])
            raise InputError(f"a secret belongs to a provider or to `{NOTIFY}`, not to {scope!r}.{hint}")
        try:
            check_variable(name)
        except ValueError as error:
            raise InputError(f"a secret's name {error}") from None
        if scope != NOTIFY and name not in _variables(scope):
            raise InputError(f"{scope} reads {', '.join(_variables(scope)) or 'no secret'}, not {name}")
        return f"{self.prefix}/{scope}/{name}"

    @cached_property
    def _ssm(self) -> Any:
        return client("ssm", self.region)

    @cached_property
    def _manager(self) -> Any:
        return client("secretsmanager", self.region)


def _variables(scope: str) -> Sequence[str]:
    return {SLASH: (SIGNING_SECRET,), BOT: BOT_VARIABLES}.get(scope) or PROVIDERS[scope].variables


def scope_of(name: str) -> str:
    """Who reads a variable: /gpu, the provider that lists it, or else the destinations."""
    if name == SIGNING_SECRET:
        return SLASH
    return next((provider.name for provider in PROVIDERS.values() if name in provider.variables), NOTIFY)
