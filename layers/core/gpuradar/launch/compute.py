"""The calls to Compute Engine, with its replies and refusals in our terms."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from google.api_core.exceptions import GoogleAPICallError
from google.cloud import compute_v1
from tenacity import RetryError, Retrying, TryAgain, retry_never, stop_after_attempt, wait_exponential

from gpuradar import endpoint
from gpuradar.clock import Deadline
from gpuradar.errors import GpuradarError
from gpuradar.launch.quota import Usage
from gpuradar.launch.records import Machine
from gpuradar.launch.refusals import Refusal
from gpuradar.providers.errors import NotTriedError, ProviderError, StatusError
from gpuradar.providers.gcp.clients import PROJECT, connect
from gpuradar.providers.http import Http

Found = TypeVar("Found")

SENDS = 3
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 10.0


class RefusedError(ProviderError):
    """A change that Google refused outright, so that nothing was done."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(str(refusal))
        self.refusal = refusal


class Compute:
    """A client for one project. It signs in as the GCP provider does, or else with application default credentials."""

    def __init__(
        self, project: str | None = None, http: Http | None = None, secrets: Mapping[str, str] | None = None
    ) -> None:
        self.http = http or Http(Deadline(0), endpoint.configured())
        given = dict(os.environ if secrets is None else secrets) | ({PROJECT: project} if project else {})
        self.allow(60)
        self.account = connect(self.http, given, default=True)
        self.project = self.account.project
        self._instances = self.account.client(compute_v1.InstancesClient)
        self._operations = self.account.client(compute_v1.ZoneOperationsClient)

    def allow(self, seconds: float) -> None:
        """Start the deadline that every call and pause keeps to."""
        self.http.deadline = Deadline(seconds)

    def zones_down(self) -> set[str]:
        with _reading("zones"):
            zones = self.account.client(compute_v1.ZonesClient).list(project=self.project)
            return {zone.name for zone in zones if zone.status == "DOWN"}

    def regional_usage(self) -> dict[str, Usage]:
        with _reading("regions"):
            regions = self.account.client(compute_v1.RegionsClient).list(project=self.project)
            return {region.name: _usage(region) for region in regions}

    def global_usage(self) -> Usage:
        with _reading("the project"):
            return _usage(self.account.client(compute_v1.ProjectsClient).get(project=self.project))

    def instance(self, machine: Machine) -> compute_v1.Instance | None:
        """The instance that has the machine's name, if there is one. It may be someone else's."""
        found = self._get(machine, lambda: self._instances.get(**_place(machine), instance=machine.name))
        if found is not None and found.name != machine.name:
            raise ProviderError(f"Google answered in an unknown shape for {machine.name}")
        return found

    def started(self, machine: Machine) -> compute_v1.Instance | None:
        """As `instance`, once it has left the states that come before running."""
        while (found := self.instance(machine)) is not None and found.status in ("PROVISIONING", "STAGING"):
            if self.http.deadline.remaining() <= LONGEST_PAUSE:
                break
            self.http.sleep(LONGEST_PAUSE / 2)
        return found

    def insert(self, machine: Machine, body: compute_v1.Instance) -> compute_v1.Operation:
        request = {**_place(machine), "instance_resource": body, "request_id": machine.request_id}
        return self._change(lambda: self._instances.insert_unary(request))

    def delete(self, machine: Machine, request_id: str) -> compute_v1.Operation:
        request = {**_place(machine), "instance": machine.name, "request_id": request_id}
        return self._change(lambda: self._instances.delete_unary(request))

    def creation(self, machine: Machine) -> compute_v1.Operation | None:
        """The operation that the machine's request started, even if the reply that named it was lost."""
        if machine.operation:
            return self._operation(machine, machine.operation)
        request = {**_place(machine), "filter": f'clientOperationId = "{machine.request_id}"'}
        listed = self._get(machine, lambda: list(self._operations.list(request))) or []
        return next((each for each in listed if each.client_operation_id == machine.request_id), None)

    def wait(self, machine: Machine, operation: compute_v1.Operation) -> Refusal | None:
        """Poll until the operation ends, and return why it failed, if it did."""
        name, pause = operation.name, FIRST_PAUSE
        while operation.status != compute_v1.Operation.Status.DONE:
            if self.http.deadline.remaining() <= pause:
                raise ProviderError(f"time ran out while Google was still working on {machine.name}")
            self.http.sleep(pause)
            pause = min(pause * 1.5, LONGEST_PAUSE)
            if (latest := self._operation(machine, name)) is None:
                raise ProviderError(f"Google no longer knows the operation on {machine.name}")
            operation = latest
        if errors := operation.error.errors:
            return Refusal(", ".join(each.code for each in errors), " ".join(each.message for each in errors))
        if operation.http_error_status_code >= 400:
            return Refusal(f"HTTP {operation.http_error_status_code}", operation.http_error_message)
        return None

    def _operation(self, machine: Machine, name: str) -> compute_v1.Operation | None:
        return self._get(machine, lambda: self._operations.get(**_place(machine), operation=name))

    def _get(self, machine: Machine, ask: Callable[[], Found]) -> Found | None:
        self.account.authorization()  # here, so that a 404 from signing in is not taken for a machine that is gone
        try:
            with _reading(machine.name):
                return ask()
        except StatusError as error:
            if error.status != 404:
                raise
            return None

    def _change(self, send: Callable[[], compute_v1.Operation]) -> compute_v1.Operation:
        """Send a change, whose request id makes repeats safe. RefusedError means that nothing at all was done."""
        in_doubt, problem = False, ""

        def send_once() -> compute_v1.Operation:
            nonlocal in_doubt, problem
            try:
                with _reading("a change"):
                    operation = send()
                if operation.name:
                    return operation
                in_doubt, problem = True, "Google's answer named no operation"
            except GoogleAPICallError as error:
                refusal, status = _refusal(error), error.code or 500
                problem = str(refusal)
                if status == 429 or refusal.is_("ratelimit"):
                    raise TryAgain from None
                if refusal.stock_out or (400 <= status < 500 and status not in (408, 499)):
                    raise (ProviderError(problem) if in_doubt else RefusedError(refusal)) from None
                in_doubt = True
            except (NotTriedError, StatusError):
                raise
            except ProviderError as error:
                in_doubt, problem = True, str(error)
            raise TryAgain

        stop, wait = stop_after_attempt(SENDS), wait_exponential(2 * FIRST_PAUSE)
        try:
            with suppress(RetryError):
                return Retrying(retry=retry_never, stop=stop, wait=wait, sleep=self._pause)(send_once)
        except (NotTriedError, StatusError) as error:  # it was not sent, or the credentials were refused
            problem = problem or str(error)
        raise ProviderError(problem) if in_doubt else RefusedError(Refusal("not accepted", problem))

    def _pause(self, seconds: float) -> None:
        self.http.sleep(min(seconds, self.http.deadline.remaining()))


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (GpuradarError, GoogleAPICallError):
        raise
    except Exception as error:  # the SDK's parser has no one kind of error
        raise ProviderError(f"Google answered in an unknown shape for {what} ({type(error).__name__})") from None


def _place(machine: Machine) -> dict[str, Any]:
    return {"project": machine.project, "zone": machine.zone}


def _usage(holder: compute_v1.Region | compute_v1.Project) -> Usage:
    return {quota.metric: (quota.limit, quota.usage) for quota in holder.quotas}


def _refusal(error: GoogleAPICallError) -> Refusal:
    reasons = [str(each["reason"]) for each in error.errors if isinstance(each, dict) and "reason" in each]
    message = re.sub(r"^(POST|DELETE) \S+ ", "", str(error.message))
    return Refusal(", ".join(reasons) or f"HTTP {int(error.code or 0)}", message)
