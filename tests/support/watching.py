"""A stack's minutes on a simulated clock: the watch, and the executions that it starts."""

from datetime import timedelta

from gpuradar.lambdas import executions
from gpuradar.pipeline.run import run
from gpuradar.pipeline.watch import Lookout
from gpuradar.providers.registry import PROVIDERS
from tests.support.pipeline import deployment


class WatchedStack:
    def __init__(self, folder, providers, rules=None, *, tick=5, per_day=48, looking=True, secrets=None, **config):
        """`providers` has the settings of those that are on. Their first collection is made at the top of a day."""
        config |= {"providers": dict.fromkeys(PROVIDERS, False) | providers} | ({"rules": rules} if rules else {})
        self.told, self.started = [], {}  # alerts with their times; providers by the execution's name
        self.deployment = deployment(folder, config, secrets=secrets, local=False, show=self._show)
        self.deployment.config = self.deployment.config.in_stack(watching=looking)
        self.clock, self.lookout = self.deployment.clock, Lookout()
        self.clock.now = self.clock.now.replace(hour=0, minute=0, second=20)
        self._tick, self._per_day, self._looking, self._queued = timedelta(minutes=tick), per_day, looking, []
        self.first = run(self.deployment)
        self.told.clear()

    def watch(self, deployment=None, start=None):
        """What the watch function does."""
        deployment, start = deployment or self.deployment, start or self.start
        executions.tick(deployment, self._tick, start, looking=self._looking)
        if self._looking:
            executions.for_news(self.lookout.look(deployment, per_day=self._per_day), start, self.clock())

    def start(self, name, providers):
        if name not in self.started:  # as in Step Functions
            self.started[name] = providers
            self._queued.append(name)

    def execute(self):
        while self._queued:
            name = self._queued.pop(0)
            run(self.deployment, self.started[name], only_due=True, run_id=name)

    def wait(self, minutes):
        for _ in range(minutes):
            self.clock.advance(minutes=1)
            self.watch()
            self.execute()

    def seconds_until_told(self, most=10):
        began = self.clock()
        for _ in range(most):
            self.wait(1)
            if self.told:
                return (self.told[0][0] - began).total_seconds()
        return None

    def causes(self):
        return [name.partition("-")[0] for name in self.started]

    def _show(self, alert):
        self.told.append((self.clock(), alert))
