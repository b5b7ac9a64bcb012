"""The routes of the API for runs."""

from typing import Any
from uuid import UUID

from django.http import Http404, HttpRequest
from ninja import Field, Router, Schema, Status
from pydantic import ConfigDict

from scheduling.errors import InputError
from scheduling.simulation import scenario
from webapp.simulations import questions, tasks
from webapp.simulations.models import Run
from webapp.snapshots.api import Accepted, find, find_ready

router = Router()


class Asked(Schema):
    model_config = ConfigDict(extra="forbid")

    name: str = ""


class Steps(Asked):
    steps: list[dict[str, Any]] = Field(default_factory=list)
    yaml: str = ""


class Room(Asked):
    like: str = ""
    manifests: str | list[dict[str, Any]] = ""
    node_like: list[str] = Field(default_factory=list)
    replicas: int | None = Field(None, ge=1, lt=2**31)


class Progress(Schema):
    id: UUID
    name: str
    url: str
    state: str
    percent: int
    error: str | None
    result: dict[str, Any] | None = None


def _start(request: HttpRequest, snapshot_id: str, question: questions.Question, name: str) -> Status[Accepted]:
    snapshot = tasks.start(find_ready(snapshot_id, needs_records=True).snapshot, question, name).snapshot
    return Status(202, Accepted(id=snapshot.id, url=request.build_absolute_uri(snapshot.get_absolute_url())))


def _progress(request: HttpRequest, run: Run, *, with_result: bool) -> Progress:
    snapshot = run.snapshot
    return Progress(
        id=snapshot.id,
        name=snapshot.name,
        url=request.build_absolute_uri(snapshot.get_absolute_url()),
        state=run.state,
        percent=snapshot.percent,
        error=snapshot.error or None,
        result=run.answer.as_json() if with_result and snapshot.is_ready else None,
    )


def _find_run(run_id: str) -> Run:
    if (snapshot := find(run_id)).parent_id is None:
        raise Http404("There is no such run.")
    return snapshot.run


@router.post("/snapshots/{snapshot_id}/simulations", response={202: Accepted})
def simulate(request: HttpRequest, snapshot_id: str, asked: Steps) -> Status[Accepted]:
    if asked.steps and asked.yaml:
        raise InputError("Give steps or yaml, not both.")
    steps = scenario.parse(asked.yaml.encode(errors="replace")) if asked.yaml else scenario.steps_from(asked.steps)
    return _start(request, snapshot_id, questions.WhatIf(steps), asked.name)


@router.post("/snapshots/{snapshot_id}/capacity", response={202: Accepted})
def capacity(request: HttpRequest, snapshot_id: str, asked: Room) -> Status[Accepted]:
    question: questions.Question
    if asked.replicas and not (asked.like and asked.node_like):
        raise InputError("replicas counts the nodes that so many copies need. Give like and node_like with it.")
    if asked.node_like and asked.manifests:
        raise InputError("node_like does not go with manifests. Upload them along with the snapshot.")
    if asked.node_like:
        question = questions.HowManyNodes(tuple(asked.node_like), asked.like, asked.replicas or 1)
    else:
        question = questions.HowManyPods(asked.like, scenario.manifests(asked.manifests) if asked.manifests else ())
    return _start(request, snapshot_id, question, asked.name)


@router.post("/snapshots/{snapshot_id}/resilience", response={202: Accepted})
def resilience(request: HttpRequest, snapshot_id: str) -> Status[Accepted]:
    return _start(request, snapshot_id, questions.WhichLosses(), "")


@router.get("/snapshots/{snapshot_id}/runs", response=list[Progress])
def runs(request: HttpRequest, snapshot_id: str) -> list[Progress]:
    return [_progress(request, each.run, with_result=False) for each in find(snapshot_id).all_runs]


@router.get("/runs/{run_id}", response=Progress)
def state(request: HttpRequest, run_id: str) -> Progress:
    return _progress(request, _find_run(run_id), with_result=True)


@router.post("/runs/{run_id}/cancel", response=Progress)
def cancel(request: HttpRequest, run_id: str) -> Progress:
    tasks.cancel(_find_run(run_id))
    return _progress(request, _find_run(run_id), with_result=False)
