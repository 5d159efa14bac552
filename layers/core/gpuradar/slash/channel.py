"""What one channel may see and change: its own watches, and the mutes of the rules that post in it."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from datetime import timedelta

from gpuradar import wording
from gpuradar.alerts.rules import WATCH_PREFIX, Rule
from gpuradar.deployment.model import Deployment
from gpuradar.deployment.secrets import BOT
from gpuradar.errors import InputError
from gpuradar.inputs import values
from gpuradar.notify.channels import is_channel, posts_to
from gpuradar.notify.settings import SLACK_TOKEN
from gpuradar.slash import descriptions, watch_words
from gpuradar.slash.changes import Decision
from gpuradar.slash.market import Market, NotUnderstoodError
from gpuradar.slash.replies import Answer, Paragraph
from gpuradar.slash.request import Command
from gpuradar.state import mutes, watches
from gpuradar.state.mutes import Mute
from gpuradar.state.watches import StoredWatch, Watch
from gpuradar.wording import span

MOST_PER_CHANNEL = 20
MOST_IN_ALL = 200
SHORTEST_MUTE, LONGEST_MUTE = timedelta(minutes=1), timedelta(days=90)

NO_TOKEN = (
    "That watch was not added: its alerts need a bot to reach this channel, since a webhook has a fixed one. "
    f"Whoever runs gpuradar can store the app's token with: gpuradar secret set {SLACK_TOKEN}"
)
WHOSE_RULES = (
    "A rule from gpuradar.yaml can be muted only in the channel that it posts to. "
    "For the default webhook, gpuradar knows that channel only if SLACK_CHANNEL is set."
)


class Channel:
    """One channel's commands. Those that give a Decision write nothing themselves, and raise InputError to refuse."""

    def __init__(self, deployment: Deployment, command: Command, market: Market) -> None:
        self._deployment, self._command, self._market = deployment, command, market
        self.notes: list[str] = []  # about the watch just added, for the one who asked

    def watches(self) -> list[StoredWatch]:
        return [one for one in watches.stored(self._deployment.table) if one.channel == self._command.channel]

    def file_rules(self) -> list[Rule]:
        return [rule for rule in self._deployment.config.rules if self.destinations(rule)]

    def destinations(self, rule: Rule) -> list[str]:
        """Those of a rule from the file that post in this channel."""
        known, variables = self._deployment.config.all_destinations(), self._deployment.secrets.read(BOT)
        here = (self._command.channel, self._command.channel_name)
        return [to for to in rule.to if is_channel(posts_to(known.get(to), rule.channel, variables), *here)]

    def mutes(self) -> dict[str, Mute]:
        found = mutes.in_force(self._deployment.table, self._deployment.clock())
        return {mute.rule: mute for mute in found if mute.channel == self._command.channel}

    def listing(self) -> Answer:
        own, file_rules, muted = self.watches(), self.file_rules(), self.mutes()

        def row(name: str, about: str, note: str) -> Paragraph:
            until = f" · muted until {wording.moment(muted[name].until)}" if name in muted else ""
            return Paragraph(f"{wording.name(name)}: {about}", note + until)

        rows = [
            row(name, descriptions.promise(watch.rule), f"added {wording.moment(watch.added)}")
            if watch
            else row(name, "cannot be read, and reports nothing", "remove it with /gpu unwatch")
            for name, _, watch in own
        ]
        rows += [row(rule.name, f"a {rule.when} rule", "from gpuradar.yaml") for rule in file_rules]
        hint = "" if own else " Add one with: /gpu watch h100:8 under 2.50"
        return Answer(f"This channel has {len(own) or 'no'} watch{'' if len(own) == 1 else 'es'}.{hint}", rows)

    def watch(self, words: str) -> Decision:
        command, deployment = self._command, self._deployment
        rule = watch_words.rule_for(self._market, command, words)
        if SLACK_TOKEN not in deployment.secrets.read(BOT):
            raise InputError(NO_TOKEN)
        everyone = watches.stored(deployment.table)
        own = [one for one in everyone if one.channel == command.channel]
        for one in own:
            if one.watch and rule.asks_the_same(one.watch.rule):
                return Decision(Answer(f"This channel already watches that, as {one.name}."), subjects=[_subject(one)])
        if len(own) >= MOST_PER_CHANNEL:
            raise InputError(f"A channel can have {MOST_PER_CHANNEL} watches. Remove one with /gpu unwatch.")
        if len(everyone) >= MOST_IN_ALL:
            raise InputError(f"All channels together can have {MOST_IN_ALL} watches. `gpuradar status` lists them.")
        if rule.name in {one.name for one in everyone} | {other.name for other in deployment.config.rules}:
            raise InputError("The name drawn for that watch is taken. Send the command again.")
        self.notes = watch_words.prospects(deployment, self._market, rule)
        watch = Watch(
            rule=rule, words=words, channel_name=command.channel_name, user=command.user, added=deployment.clock()
        )
        reply = Answer(
            f"Watching: this channel will be told {descriptions.promise(rule)}.",
            footer=f"To stop: /gpu unwatch {rule.name}",
            public=True,
        )
        return Decision(reply, [watch.put()], [_subject(StoredWatch(rule.name, rule.channel, watch))])

    def unwatch(self, words: str) -> Decision:
        own = self.watches()
        if any(rule.name == words for rule in self.file_rules()):
            raise InputError(f"{words} is in gpuradar.yaml. To pause it here: /gpu mute {words} 2d")
        if not own:
            raise InputError("This channel has no watches.")
        chosen = own if words.lower() in ("", "all") else self._described(words, own)
        if not chosen or (len(chosen) > 1 and words.lower() != "all"):
            names = ", ".join(one.name for one in chosen or own)
            raise InputError(f"Name one of this channel's watches, or say all: {names}.")
        rows = [
            Paragraph(f"{name}: {descriptions.promise(watch.rule)}" if watch else name) for name, _, watch in chosen
        ]
        writes = [watches.delete(one.name) for one in chosen]
        return Decision(Answer("No longer watching:", rows, public=True), writes, list(map(_subject, chosen)))

    def mute(self, words: str) -> Decision:
        name, length = _name_and_length(words)
        rule, now, command = self._rule(name), self._deployment.clock(), self._command
        if not SHORTEST_MUTE <= length <= LONGEST_MUTE:
            raise InputError(f"A mute lasts from {span(SHORTEST_MUTE)} to {span(LONGEST_MUTE)}.")
        earlier = self.mutes().get(rule)
        mute = Mute(
            rule=rule,
            channel=command.channel,
            channel_name=command.channel_name,
            user=command.user,
            since=earlier.since if earlier else now,
            until=now + length,
        )
        reply = Answer(
            f"{wording.name(rule)} is muted in this channel until {wording.moment(mute.until)}.",
            footer=f"What it finds meanwhile is not reported here, then or later. To end it: /gpu unmute {rule}",
            public=True,
        )
        return Decision(reply, [mute.put()], [f"mute#{rule}"])

    def unmute(self, words: str) -> Decision:
        muted = self.mutes()
        if not words and len(muted) != 1:
            raise InputError(f"Name a muted rule: {', '.join(muted)}." if muted else "Nothing is muted here.")
        rule = words if words in muted else self._rule(words) if words else next(iter(muted))
        if rule not in muted:
            return Decision(Answer(f"{wording.name(rule)} is not muted here."), subjects=[f"mute#{rule}"])
        ended = muted[rule].model_copy(update={"until": self._deployment.clock()})
        reply = Answer(f"{wording.name(rule)} reports in this channel again.", public=True)
        return Decision(reply, [ended.put()], [f"mute#{rule}"])

    def _described(self, words: str, own: list[StoredWatch]) -> list[StoredWatch]:
        """The watches that the words name, or that the same words would add."""
        if names := _named(words, [one.name for one in own]):
            return [one for one in own if one.name in names]
        with suppress(InputError):
            rule = watch_words.rule_for(self._market, self._command, words)
            return [one for one in own if one.watch and rule.asks_the_same(one.watch.rule)]
        return []

    def _rule(self, words: str) -> str:
        """The name of the rule that the words mean. Another channel's is refused like one that does not exist."""
        names = [rule.name for rule in self.file_rules()] + [one.name for one in self.watches()]
        found = _named(words, names)
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"Which one? {', '.join(found)}.")
        known = f"These post here: {', '.join(names)}." if names else "None is known to post here."
        raise InputError(f"This channel has no rule {wording.name(words)!r}. {known}\n{WHOSE_RULES}")


def _named(words: str, names: list[str]) -> list[str]:
    """The names that the words mean, in any case. For watch:h100-3f2a9c, also h100-3f2a9c, h100 or 3f2a9c."""

    def forms(name: str) -> set[str]:
        bare = name.removeprefix(WATCH_PREFIX)
        return {name.lower()} | ({bare, *bare.split("-")} if bare != name else set())

    return [words] if words in names else [name for name in names if words.lower() in forms(name)]


def _subject(stored: StoredWatch) -> str:
    """What a command on this watch is about: the same for the watch and for one that would replace it."""
    about = descriptions.promise(stored.watch.rule).lower() if stored.watch else stored.name
    return f"watch#{hashlib.sha256(about.encode()).hexdigest()[:16]}"


def _name_and_length(words: str) -> tuple[str, timedelta]:
    """A rule's name and a duration. Either may hold spaces: `for 2 days`."""
    parts = words.split()
    for start in range(max(1, len(parts) - 5), len(parts)):
        with suppress(InputError):
            return " ".join(parts[:start]), values.duration(" ".join(parts[start:]).removeprefix("for "))
    raise NotUnderstoodError("Say which rule and for how long, in m, h, d or w: /gpu mute RULE 2d")
