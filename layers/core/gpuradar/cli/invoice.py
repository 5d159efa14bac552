"""gpuradar invoice"""

from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer

from gpuradar.cli.filter_options import VersionOption, open_catalog, provider_named
from gpuradar.cli.options import JsonOption, StackOption, StoreOption, split
from gpuradar.cli.output import IN_PART, complain, print_json, print_table, say, warn
from gpuradar.errors import InputError
from gpuradar.invoice import Comparison, Invoice, bill, compare, write_reports

NODE_MAP = Path("gpu_node_map.json")


def invoice(
    metrics: Annotated[list[Path], typer.Argument(help="Metrics JSON files, gzipped or not, in any order.")],
    rates: Annotated[Path, typer.Option(help="rates.yaml: the service units' sizes and prices.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the CSV files.")],
    outages: Annotated[Path | None, typer.Option(help="outages.yaml: time that is not billed.")] = None,
    service: Annotated[
        list[str] | None,
        typer.Option(help="Deduct this service's outages. May be repeated.", show_default="the cluster"),
    ] = None,
    gpu_types: Annotated[Path | None, typer.Option(help="A YAML file of further GPU types and MIG slices.")] = None,
    node_map: Annotated[
        Path | None, typer.Option(help="The GPUs of nodes with no label.", show_default=f"./{NODE_MAP}, if it is there")
    ] = None,
    class_namespace: Annotated[
        list[str] | None,
        typer.Option(help="Split this one by class. May be repeated.", show_default="those that have classes"),
    ] = None,
    bill_zero_requests: Annotated[
        bool, typer.Option("--bill-zero-requests", help="Also bill pods that request no CPU or no memory.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", "--overwrite", help="Replace earlier files that differ.")] = False,
    comparing: Annotated[bool, typer.Option("--compare", help="Add the GPU hours' cost in the cloud.")] = False,
    spot: Annotated[bool, typer.Option("--spot", help="Compare with spot offers, not on-demand ones.")] = False,
    provider: Annotated[
        list[str] | None, typer.Option("--provider", "-p", help="Compare with only this one. May be repeated.")
    ] = None,
    version: VersionOption = None,
    store: StoreOption = None,
    stack: StackOption = None,
    as_json: JsonOption = False,
) -> None:
    if (spot or provider or version) and not comparing:
        raise InputError("--spot, --provider and --version choose the offers to compare with: add --compare")
    catalog = open_catalog(store, stack, version) if comparing else None
    clouds = [provider_named(word, catalog.names) for word in split(provider) or ()] if catalog else []
    result = bill(
        metrics,
        rates,
        outages,
        gpus=gpu_types,
        node_map=node_map or (NODE_MAP if NODE_MAP.exists() else None),
        services=service,
        class_namespaces=split(class_namespace),
        bill_zero_requests=bill_zero_requests,
    )
    comparison = compare(result, catalog, spot=spot, provider=clouds or None) if catalog else None
    files = write_reports(result, output, comparison, overwrite=force)

    if as_json:
        document = result.to_json() | {"files": list(map(str, files))}
        if catalog:
            document |= {"comparison": [row.to_json() for row in comparison or ()], "catalog_version": catalog.version}
        print_json(document)
    else:
        _print_lines(result)
        if comparison:
            _print_comparison(comparison)
        say("\n".join(["", *map(str, files)]))
    for warning in result.warnings:
        warn(warning)
    for gap in result.unpriced:
        used = f"{gap.gpu_hours:,.2f} GPU-hours of {gap.gpu_type} ({gap.gpu_resource or 'no resource label'})"
        used = used if gap.gpu_type else f"{gap.su_hours:,.2f} hours of {gap.su_type}"
        complain(f"unpriced: {gap.project} used {used} in {gap.month}, but {gap.reason}.")
    if result.unpriced:
        raise typer.Exit(IN_PART)


def _print_lines(result: Invoice) -> None:
    header = ("MONTH", "PROJECT", "SU TYPE", "SU HOURS", "RATE", "COST")
    rows = (
        (line.month, line.project, line.su_type, f"{line.su_hours:,}", _usd(line.rate), _usd(line.cost, "unpriced"))
        for line in result.lines
    )
    print_table(header, rows, header[3:], ("MONTH", "SU TYPE"))
    say(f"Total for {result.cluster}: {_usd(result.total)}" + (", without unpriced usage" if result.unpriced else ""))


def _print_comparison(comparison: list[Comparison]) -> None:
    header = ("MONTH", "PROJECT", "GPU", "GPU HOURS", "BILLED", "IN THE CLOUD", "CHEAPEST LIKE OFFER")
    rows = []
    for row in comparison:
        offer = row.offer
        where = f"{offer.provider} {offer.instance_name} {offer.region} {offer.market}" if offer else row.reason
        amounts = (f"{row.gpu_hours:,.2f}", _usd(row.billed, "unpriced"), _usd(row.cloud_cost))
        rows.append((row.month, row.project, row.gpu_type, *amounts, where or ""))
    say()
    print_table(header, rows, header[3:6], ("GPU", header[-1]))


def _usd(amount: Decimal | None, otherwise: str = "-") -> str:
    return otherwise if amount is None else f"${amount:,f}"
