"""/gpu status: how fresh each provider is, and how this channel's own messages fare."""

from __future__ import annotations

from gpuradar.deployment.model import Deployment
from gpuradar.pipeline.status import statuses
from gpuradar.providers.registry import provider_title
from gpuradar.slash.channel import Channel
from gpuradar.slash.replies import Answer, Paragraph
from gpuradar.wording import counted, moment, name, span


def status(deployment: Deployment, channel: Channel) -> Answer:
    """The reply, without a provider's error: that can name an account, and anyone in the workspace may ask."""
    now, lines = deployment.clock(), []
    for one in statuses(deployment):
        if one.on:
            fresh = one.last_success and f"{counted(one.offers, 'offer')}, checked {span(now - one.last_success)} ago"
            facts = [fresh or "not collected yet", f"every {one.every}"]
            facts += [f"FAILING, {counted(one.failures, 'time')} in a row"] if one.failures else []
            facts += [f"{counted(len(one.failed_regions), 'region')} failing"] if one.failed_regions else []
            lines.append(f"{provider_title(one.provider)}: {', '.join(facts)}")

    own, file_rules = channel.watches(), channel.file_rules()
    here = [f"Watches in this channel: {len(own)}. Rules from gpuradar.yaml: {len(file_rules)}."]
    here += [f"{name(rule)} is muted until {moment(mute.until)}." for rule, mute in channel.mutes().items()]
    ours = {(one.name, "slack") for one in own} | {(r.name, to) for r in file_rules for to in channel.destinations(r)}
    outbox = deployment.outbox
    for messages, fate in (
        (outbox.waiting(), "waiting to be posted here"),
        (outbox.dead(), "could not be posted here"),
    ):
        if count := sum((message.rule, message.destination) in ours for message in messages):
            here.append(f"{counted(count, 'alert')} {fate}.")
    footer = "`gpuradar status` gives the causes of failures."
    return Answer("\n".join(lines) or "No provider is on.", [Paragraph("\n".join(here))], footer)
