"""What all of Nebius's REST calls share. Their JSON is protobuf's, which leaves out an empty list and a zero."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from gpuradar.providers.errors import ProviderError
from gpuradar.providers.http import Http
from gpuradar.providers.replies import envelope

NAME = "nebius"
API = "https://api.nebius.cloud"
MOST_PAGES = 50


class Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Page(Message):
    items: list[Any] = []
    next_page_token: str | None = None


def listed(http: Http, path: str, params: Mapping[str, str], headers: Mapping[str, str] | None = None) -> list[Any]:
    """The items of every page. No list that we ask for is ever rightly empty."""
    items, tokens = [], list[str]()
    while True:
        reply = http.get(API + path, {**params, **({"pageToken": tokens[-1]} if tokens else {})}, headers)
        page = envelope(_Page, reply)
        items += page.items
        if not page.next_page_token:
            break
        if page.next_page_token in tokens or len(tokens) >= MOST_PAGES:
            raise ProviderError(f"the pages of {reply.where} do not end")
        tokens.append(page.next_page_token)
    if not items:
        raise ProviderError(f"{reply.where} listed nothing")
    return items
