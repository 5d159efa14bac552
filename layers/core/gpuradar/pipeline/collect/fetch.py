"""Runs one provider's collector, and touches no store."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote, quote_plus

from gpuradar.clock import Deadline
from gpuradar.deployment.secrets import redact
from gpuradar.offers.collection import EVERYWHERE, Collection, Failure
from gpuradar.offers.names import stated
from gpuradar.pipeline.collect.resale import leave_out_direct
from gpuradar.pipeline.needs import Connected
from gpuradar.providers.context import Context, failure_of
from gpuradar.providers.http import Http
from gpuradar.providers.registry import PROVIDERS

DEFAULT_MODELS = ("A100", "H100", "H200", "B200")


def fetch(deployment: Connected, name: str, deadline: Deadline, **carried: Any) -> Collection:
    """What the provider lists now, or its failures, with no secret in any text. `carried` are Context's fields."""
    http = Http(deadline, deployment.endpoint)
    collection = ask(deployment, name, PROVIDERS[name].collect, http, deployment.secrets.read(name), **carried)
    if PROVIDERS[name].resells:
        leave_out_direct(deployment, collection, carried.get("previous", ()), carried.get("cache", {}))
    return collection


def ask(
    deployment: Connected,
    name: str,
    read: Callable[[Context], Collection],
    http: Http,
    secrets: Mapping[str, str],
    **carried: Any,
) -> Collection:
    """`fetch`, by any of the provider's ways to read."""
    provider = PROVIDERS[name]
    if not provider.has_key(secrets) and not carried.get("default_credentials"):
        return Collection(failures={EVERYWHERE: Failure(f"no credentials: set {' or '.join(provider.keys)}")})
    context = context_of(deployment, name, http, secrets, **carried)
    try:
        collection = read(context)
    except Exception as error:
        collection = Collection(failures={EVERYWHERE: failure_of(error)})
    finally:
        context.http.close()

    safe = partial(without_secrets, secrets)
    collection.failures = {scope: replace(f, reason=safe(f.reason)) for scope, f in collection.failures.items()}
    collection.warnings = [safe(warning) for warning in dict.fromkeys(collection.warnings)]
    for reading in collection.readings.values():
        reading.unreadable = [safe(reason) for reason in reading.unreadable]
    return collection


def context_of(deployment: Connected, name: str, http: Http, secrets: Mapping[str, str], **carried: Any) -> Context:
    settings = deployment.config.provider(name)
    return Context(
        http,
        deployment.clock(),
        secrets,
        regions=settings.regions,
        zones=not deployment.local if settings.zones is None else settings.zones,
        models=watched_models(deployment, name),
        exchange_rates=deployment.config.exchange_rates,
        **carried,
    )


def without_secrets(secrets: Mapping[str, str], text: str) -> str:
    # An error may quote the URL that carried a key.
    spellings = {form for key in secrets.values() for form in (key, quote(key), quote(key, safe=""), quote_plus(key))}
    return redact(text, spellings)


def watched_models(deployment: Connected, name: str) -> list[str]:
    """The configured models and those that rules name, for a provider that is asked one model at a time."""
    in_rules = (word for rule in deployment.rules() if rule.covers(name) for word in rule.match.gpu_name or ())
    words = (*(deployment.config.provider(name).models or DEFAULT_MODELS), *in_rules)
    return sorted({card.name for word in words if (card := stated(word))})
