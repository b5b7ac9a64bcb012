"""`unpend simulate`, `unpend capacity` and `unpend resilience`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, TYPE_CHECKING, Any, NoReturn

import click

from scheduling.errors import InputError
from webapp.cli.options import (
    Where,
    cluster_options,
    print_document,
    print_json,
    print_warnings,
    report_option,
    selection_options,
)

if TYPE_CHECKING:
    from scheduling.engine.scheduler import Scheduler
    from scheduling.report.document import Document
    from scheduling.simulation.world import Progress

# A run that ends sooner shows no bar.
QUIET_SECONDS = 0.5
detail_option = click.option("--detail", is_flag=True, help="List everything, however long.")


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    """On standard error, and only if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda what, share: None
        return
    from rich import progress as rich

    from scheduling.report.terminal import console, text

    columns = rich.BarColumn(), rich.TaskProgressColumn(), rich.TextColumn("{task.description}", markup=False)
    bar = rich.Progress(*columns, console=console(errors=True), transient=True)
    task, started = bar.add_task("", total=1), bar.get_time()

    def report(what: str, share: float) -> None:
        if bar.get_time() - started > QUIET_SECONDS:
            bar.update(task, description=text(what).plain, completed=share)
            bar.start()

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()


def _finish(
    scheduler: Scheduler,
    output: str,
    result: dict[str, Any],
    lines: Iterable[Any],
    document: Callable[[], Document],
    is_good: bool,
) -> NoReturn:
    if output == "json":
        print_json(result | {"kubernetes": scheduler.rules.name, "warnings": scheduler.warnings})
    elif output != "text":
        print_document(document(), output)
    else:
        from scheduling.report.terminal import console, show

        show(console(), lines)
        print_warnings(scheduler)
    sys.exit(0 if is_good and not scheduler.inventory.provenance.manifests_skipped else 1)


@click.command()
@click.option("--lose-node", multiple=True, metavar="NODE", help="The node stops answering. May be repeated.")
@click.option("--lose-zone", multiple=True, metavar="ZONE", help="So do all nodes of the zone. May be repeated.")
@click.option("--drain", multiple=True, metavar="NODE", help="As kubectl drain would. May be repeated.")
@click.option("--scenario", type=click.File("rb"), help="Steps in YAML. They follow those of the other options.")
@selection_options
@detail_option
@cluster_options
@report_option
def simulate(
    where: Where,
    lose_node: tuple[str, ...],
    lose_zone: tuple[str, ...],
    drain: tuple[str, ...],
    scenario: IO[bytes] | None,
    namespace: str | None,
    all_namespaces: bool,
    selector: str | None,
    detail: bool,
    output: str,
) -> None:
    """Change the cluster, then schedule every waiting pod in turn.

    NODE is a name, or a label selector such as pool=spot.
    Exits with 0 if every pod finds a node, 1 if not, and 2 on bad input.
    """
    from scheduling.report.documents import result_document
    from scheduling.report.selection import narrowed
    from scheduling.report.simulation_json import result_json
    from scheduling.report.simulation_text import result_text
    from scheduling.simulation import run, steps
    from scheduling.simulation.scenario import parse
    from scheduling.sources import limits

    given = (steps.LoseZone, lose_zone), (steps.LoseNode, lose_node), (steps.Drain, drain)
    plan: list[steps.Step] = [kind(names, settle=False) for kind, names in given if names]
    if scenario:
        plan += parse(scenario.read(limits.SCENARIO_SIZE.value * limits.MEGABYTE + 1), scenario.name)
    scheduler = where.load(namespace)
    with _progress_bar() as progress:
        simulation = run.simulate(scheduler, plan, progress)
    result = narrowed(simulation, scheduler, None if all_namespaces else namespace, selector)
    _finish(
        scheduler,
        output,
        result_json(result),
        result_text(plan, result, detail),
        partial(result_document, "Simulation", plan, result, scheduler.warnings),
        result.is_clean,
    )


@click.command()
@click.option("--like", default="", metavar="NS/NAME", help="A pod or workload. Not needed with a single manifest.")
@click.option("--node-like", multiple=True, metavar="NODE", help="Count the nodes like this that are needed instead.")
@click.option("--replicas", type=click.IntRange(1), help="With --node-like: for this many copies of --like.")
@click.option("-n", "--namespace", help="That of --like, and of manifests that name none.")
@detail_option
@cluster_options
@report_option
def capacity(
    where: Where,
    like: str,
    node_like: tuple[str, ...],
    replicas: int | None,
    namespace: str | None,
    detail: bool,
    output: str,
) -> None:
    """How many more copies of a pod fit, or how many more nodes are needed.

    With --node-like and no --like, the nodes are for the pods that are waiting.
    Exits with 0 if a copy fits (or the nodes would do), 1 if not, and 2 on bad input.
    """
    from scheduling.report import documents, simulation_json, simulation_text
    from scheduling.report.terminal import text
    from scheduling.simulation import capacity, run, sizing

    if replicas and not (like and node_like):
        raise InputError("--replicas counts the nodes that so many copies need. Give --like and --node-like with it.")
    scheduler = where.load(namespace)
    if (
        like
        and (own := where.namespace(namespace))
        and not like.startswith(f"{own}/")
        and (namespace or "/" not in like)
    ):
        like = f"{own}/{like}"
    with _progress_bar() as progress:
        if not node_like:
            room = capacity.capacity(scheduler, like, progress)
            answer, is_good = simulation_json.capacity_json(room), room.fits > 0 and not room.is_unsure
            lines = list(simulation_text.capacity_text(room, detail))
            document = partial(documents.capacity_document, room, scheduler.warnings)
        else:
            needed = sizing.size(scheduler, node_like, like, replicas or 1, progress)
            plan = sizing.scenario_for(node_like, needed.nodes, like, replicas or 1)
            result = run.simulate(scheduler, plan, progress).result
            answer, is_good = simulation_json.sizing_json(needed, result), not needed.unhelped
            lines = [text(needed.headline, "bold"), "", *simulation_text.result_text(plan, result, detail)]
            document = partial(documents.result_document, "Nodes needed", plan, result, scheduler.warnings, needed)
    _finish(scheduler, output, answer, lines, document, is_good)


@click.command()
@detail_option
@cluster_options
@report_option
def resilience(where: Where, detail: bool, output: str) -> None:
    """Lose each node in turn, then each zone, and list what the cluster cannot absorb.

    Exits with 0 if it absorbs every loss, 1 if not, and 2 on bad input.
    """
    from scheduling.report.documents import resilience_document
    from scheduling.report.simulation_json import resilience_json
    from scheduling.report.simulation_text import resilience_text
    from scheduling.simulation import resilience

    scheduler = where.load()
    with _progress_bar() as progress:
        report = resilience.resilience(scheduler, progress)
    _finish(
        scheduler,
        output,
        resilience_json(report),
        resilience_text(report, detail),
        partial(resilience_document, report, scheduler.warnings),
        not report.outages,
    )
