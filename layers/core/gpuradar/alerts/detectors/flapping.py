"""When an offer's stock counts as flapping, and when it has settled. Times scale with the rule's cooldown."""

from itertools import pairwise

TURNS = 5  # in or out of stock
WITHIN = 4  # cooldowns
LONGEST_SETTLING = 3  # cooldowns


def noted(turns: list[float], turned: bool, now: float) -> list[float]:
    """The times of the last few turns."""
    return [*(min(time, now) for time in turns), *([now] if turned else [])][-TURNS:]


def has_started(turns: list[float], now: float, cooldown: float) -> bool:
    """Whether it has turned often, and has not been still since."""
    return len(turns) == TURNS and now - turns[0] <= WITHIN * cooldown and now - turns[-1] < cooldown / 2


def settles_at(turns: list[float], cooldown: float) -> float:
    """When it will have been still for a cooldown, and for well over any recent pause."""
    pause = max((later - earlier for earlier, later in pairwise(turns)), default=0)
    return turns[-1] + min(max(cooldown, 2 * pause), LONGEST_SETTLING * cooldown)
