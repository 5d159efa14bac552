"""gpuradar fit"""

from collections.abc import Callable
from typing import Annotated, TypeVar, cast

import typer

from gpuradar import sizing, wording
from gpuradar.cli.discounts import open_discounts
from gpuradar.cli.filter_options import VersionOption, open_catalog, with_filters
from gpuradar.cli.options import ConfigOption, JsonOption, StackOption, StoreOption
from gpuradar.cli.output import FAILED, complain, note, print_json, print_table, say
from gpuradar.cli.query import OFFER_COLUMNS, WHERE, describe
from gpuradar.errors import InputError
from gpuradar.inputs import values
from gpuradar.offers.filters import Filters
from gpuradar.sizing import Fit, Placement, quantities
from gpuradar.sizing.quantities import gib, short_count
from gpuradar.sizing.workload import Task

T = TypeVar("T")

TABLE_ROWS = 10

_TASKS = {"inference": "Inference", "lora": "LoRA training", "full": "Full training"}
_LEFT_OUT = {
    "too_small": "too small",
    "too_old": "unable to run the dtype",
    "sold_out": "sold out",
    "over_budget": "over the budget",
    "unknown_specs": "with unknown specs",
    "not_a_gpu": "whose accelerator is not a GPU",
}


@with_filters(words=False)
def fit(
    filters: Filters,
    model: Annotated[
        str | None, typer.Argument(help="A hub name (org/name), a folder, a file or an s3:// prefix.")
    ] = None,
    params: Annotated[str | None, typer.Option(help="The parameter count: 70B, 350M.")] = None,
    size: Annotated[str | None, typer.Option(help="The loaded weights: 13GB (10^9 bytes) or 13GiB (2^30).")] = None,
    dtype: Annotated[str | None, typer.Option(help="fp32, fp16, bf16, fp8, int8, int4 or fp4.")] = None,
    task: Annotated[str, typer.Option("--task", "--mode", help="inference, lora or full (training).")] = "inference",
    context: Annotated[str | None, typer.Option(help="Tokens in a sequence: 8192, 32k.", show_default="4096")] = None,
    batch: Annotated[int, typer.Option(min=1, help="Sequences at once: per worker, or per GPU in training.")] = 1,
    workers: Annotated[int, typer.Option(min=1, help="Copies of the model on one machine.")] = 1,
    budget: Annotated[str | None, typer.Option(help="USD an hour for the machine.", show_default="no limit")] = None,
    cpu: Annotated[bool, typer.Option("--cpu", help="Machines with no GPU, by their RAM.")] = False,
    kv_dtype: Annotated[str | None, typer.Option(help="The KV cache's dtype, such as fp8.")] = None,
    lora_rank: Annotated[int, typer.Option(min=1, help="The adapters' rank.")] = 16,
    headroom: Annotated[str, typer.Option(help="The share of memory that stays free.")] = "10%",
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, help="At most this many offers.")] = None,
    version: VersionOption = None,
    store: StoreOption = None,
    stack: StackOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    workload = sizing.Workload(
        task=cast(Task, task.lower()),
        context=None if context is None else _read("--context", quantities.tokens, context),
        batch=batch,
        workers=workers,
        cpu=cpu,
        kv_dtype=kv_dtype,
        lora_rank=lora_rank,
        headroom=float(_read("--headroom", values.percent, headroom)),
    )
    most = None if budget is None else _read("--budget", values.money, budget)
    described = sizing.describe(model, params=params, size=size, dtype=dtype)
    catalog, discounts = open_catalog(store, stack, version), open_discounts(store, stack, config)
    result = sizing.fit(catalog, described, workload, budget=most, discounts=discounts, **filters)
    if as_json:
        print_json(result.to_json(limit))
    else:
        _show(result, limit or TABLE_ROWS)
    if result.message:
        complain(result.message)
        raise typer.Exit(FAILED)


def _read(flag: str, read: Callable[[str], T], text: str) -> T:
    try:
        return read(text)
    except InputError as error:
        raise InputError(f"{flag}: {error}") from None


def _show(result: Fit, limit: int) -> None:
    _show_sum(result)
    if result.offers:
        say()
        _show_offers(result, result.offers, limit)
    elif result.clusters:
        say()
        _show_offers(result, result.clusters, limit)
    if result.left_out:
        counts = (f"{count:,} {_LEFT_OUT[why]}" for why, count in result.left_out.items())
        note(f"Left out: {', '.join(counts)}.")
    for text in result.notes:
        if text not in result.model.doubts:
            note(text)


def _show_sum(result: Fit) -> None:
    model, work = result.model, result.workload
    best = result.clusters[0] if result.clusters else result.best
    needed = best.need if best else result.need
    facts = (
        f"{short_count(model.parameters)} parameters" + (f" in {model.dtype.name}" if model.dtype else ""),
        f"context {work.tokens(model):,}",
        f"batch {work.batch:,}",
        wording.counted(work.workers, "worker"),
    )
    split = f", split over {best.gpus_per_worker:g} GPUs" if best and best.gpus_per_worker > 1 else ""
    split += f" in {best.machines} machines" if best and best.machines > 1 else ""
    say(f"{_TASKS[work.task]}: {', '.join(facts)}{split}")
    parts = sorted(needed._asdict().items(), key=lambda part: part[0] in ("overhead", "headroom"))
    for name, amount in (*parts, ("total", needed.total)):
        if amount or (name == "kv_cache" and work.task == "inference"):
            say(f"  {name.replace('kv_cache', 'KV cache'):<12}{gib(amount):>12}", "bold" if name == "total" else None)
    for doubt in model.doubts:  # beside the figures, so that nobody copies them without it
        say(doubt, "bold")


def _show_offers(result: Fit, offers: list[Placement], limit: int) -> None:
    cheapest: dict[tuple[object, ...], Placement] = {}
    for placed in offers:  # or one machine's many regions would fill the table
        offer = placed.offer
        cheapest.setdefault((offer.provider, offer.instance_name, offer.variant, offer.spot), placed)
    on_cpu, shown = result.workload.cpu, list(cheapest.values())[:limit]
    yours = any(each.paid != each.offer for each in shown)
    joined = not result.offers
    rows = [
        (
            *describe(each.offer),
            *([each.offer.fabric or "", str(each.machines)] if joined else []),
            *([] if on_cpu else [wording.gpu_count(each.gpus_used)]),
            gib(each.need.total),
            gib(each.capacity),
            wording.money(each.offer.price * each.machines),
            *([wording.money(each.hourly)] if yours else []),
        )
        for each in shown
    ]
    numbers = (*([] if on_cpu else ["GPUS USED"]), "NEEDS", "HAS", *(["LIST $/H", "YOUR $/H"] if yours else ["$/H"]))
    print_table(
        (*OFFER_COLUMNS, *(["FABRIC", "MACHINES"] if joined else []), *numbers), rows, (*numbers, "MACHINES"), WHERE
    )
    note(f"{len(rows)} of {wording.counted(len(offers), 'offer')}: each machine in its cheapest place.")
