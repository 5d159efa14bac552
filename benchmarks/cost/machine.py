"""Runs a state machine, counting transitions: one for each state entered, and an execution's start and end.

It knows only what the definition uses on a day without faults, and stops at anything else.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

_KNOWN = {
    *("Type", "Comment", "Resource", "Next", "End", "Retry", "Catch", "TimeoutSeconds", "MaxConcurrency", "Branches"),
    *("Parameters", "ResultSelector", "ResultPath", "OutputPath", "ItemsPath", "ItemProcessor", "Choices", "Default"),
}


@dataclass
class Machine:
    definition: Json
    invoke: Callable[[str, Any], Any]  # takes a function's logical id and its event
    transition: Callable[[Any], None]  # takes the input of the state that is entered

    def execute(self, name: str, data: Any) -> None:
        self.transition(data)
        self._run(self.definition, data, {"Execution": {"Name": name}})
        self.transition(data)

    def _run(self, flow: Json, data: Any, context: Json) -> Any:
        name = flow["StartAt"]
        while name:
            state = flow["States"][name]
            if state["Type"] not in ("Task", "Map", "Parallel", "Pass", "Choice", "Succeed") or state.keys() - _KNOWN:
                raise SystemExit(f"the state {name} uses something that benchmarks/cost/machine.py cannot run")
            self.transition(data)
            result = self._result(state, data, context)
            if "ResultSelector" in state:
                result = _filled(state["ResultSelector"], result, context)
            data = _at(state.get("OutputPath", "$"), _placed(state.get("ResultPath", "$"), result, data))
            chosen = (c["Next"] for c in state.get("Choices", ()) if _at(c["Variable"], data) is c["BooleanEquals"])
            name = next(chosen, state.get("Default", state.get("Next")))
        return data

    def _result(self, state: Json, data: Any, context: Json) -> Any:
        if state["Type"] == "Map":
            return [self._run(state["ItemProcessor"], item, context) for item in _at(state.get("ItemsPath", "$"), data)]
        given = _filled(state["Parameters"], data, context) if "Parameters" in state else data
        if state["Type"] == "Parallel":
            return [self._run(branch, given, context) for branch in state["Branches"]]
        if state["Type"] == "Task":
            answer = self.invoke(given["FunctionName"].removeprefix("${").removesuffix("}"), given["Payload"])
            return {"Payload": json.loads(json.dumps(answer))}
        return given


def _filled(template: Any, data: Any, context: Json) -> Any:
    if not isinstance(template, dict):
        return template
    filled = {}
    for name, value in template.items():
        if name.endswith(".$"):
            filled[name.removesuffix(".$")] = _at(value, context if value.startswith("$$") else data)
        else:
            filled[name] = _filled(value, data, context)
    return filled


def _at(path: str, data: Any) -> Any:
    for name in path.split(".")[1:]:
        data = data[name]
    return data


def _placed(path: str | None, result: Any, data: Any) -> Any:
    if path is None:
        return data
    return result if path == "$" else data | {path.removeprefix("$."): result}
