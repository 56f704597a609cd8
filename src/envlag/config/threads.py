"""NAME or FOLDER -> a thread, and the part of its matrix that its claims use."""

import os
from collections.abc import Sequence
from pathlib import Path

from envlag.config import thread_inputs
from envlag.config.claims import given_keys, known_name, read_claim, sentence
from envlag.config.documents import KEYS, read_document
from envlag.config.matrices import load_matrix
from envlag.config.nodes import Node, argument, check_key, shown, suggest
from envlag.config.scenario_keys import override
from envlag.model.errors import BadInput
from envlag.model.matrix import Matrix
from envlag.model.scenario import Scenario
from envlag.model.thread import Claim, Inference, Role, Thread
from envlag.store import bundled

_ROLES: dict[str, Role] = {"claims": "claim", "controls": "control", "remedies": "remedy"}


def load_thread(
    text: str, *, full: bool = False, inputs: Sequence[str] = (), trust_paste: bool = False
) -> tuple[Thread, Matrix]:
    """`inputs` are as typed: NAME=PATH."""
    folder = _folder(text)
    root = read_document(argument(str(folder / "thread.yaml")), "a thread")
    given = given_keys(root, KEYS["a thread"], "a thread", "source: a forum")
    if not os.path.lexists(folder / "matrix.yaml"):
        raise BadInput(f"{folder} has no matrix.yaml", "Add one, with the cells and scenarios of the claims.")
    matrix = load_matrix(str(folder / "matrix.yaml"), trust_paste=trust_paste)
    claims = _claims(root, given, matrix)
    thread = Thread(
        name=folder.name,
        source=sentence(root, given, "source", "the thread's forum and title, or its address"),
        full=full,
        claims=tuple(claims.values()),
        explanation=tuple(_inference(item, claims) for item in _items(given, "explanation")),
        inputs=thread_inputs.supplied(thread_inputs.declared(given.get("inputs"), matrix), inputs),
    )
    enlarged = _at_full_size(given.get("full"), matrix)  # read either way, so that a mistake shows early
    sized = matrix.model_copy(update={"scenarios": tuple(enlarged)}) if full else matrix
    return thread, thread_inputs.handed_over(thread.inputs, _used(thread, sized))


def _used(thread: Thread, matrix: Matrix) -> Matrix:
    """Only the pairs of a scenario and a cell that a claim names, and whose inputs are there."""
    pairs: dict[str, tuple[str, ...]] = {}
    for experiment in thread.experiments:
        if not thread.unmet(name := experiment.scenario):
            pairs[name] = tuple(dict.fromkeys((*pairs.get(name, ()), *experiment.cells)))
    if not pairs:
        raise BadInput(
            f"No claim of {thread.name} can be measured without an input.",
            thread.unmet(thread.experiments[0].scenario),
        )
    used = {
        "name": thread.name,
        "cells": tuple(cell for cell in matrix.cells if any(cell.name in each for each in pairs.values())),
        "scenarios": tuple(scenario for scenario in matrix.scenarios if scenario.name in pairs),
        "pairs": pairs,
    }
    return matrix.model_copy(update=used)


def _folder(text: str) -> Path:
    names = bundled.thread_names()
    if text in names:
        return bundled.THREADS / text
    path = argument(text).path(text)
    folder = path.parent if path.name == "thread.yaml" else path
    if text and os.path.lexists(folder / "thread.yaml"):
        return folder
    raise BadInput(
        f"there is no thread {shown(text)}: it is not bundled, and {folder} holds no thread.yaml"
        if text
        else "no thread was given",
        f"Pass `--thread` with a bundled name or a folder. {suggest(text, names, 'bundled threads')}",
    )


def _items(given: dict[str, Node], key: str) -> list[Node]:
    return given[key].filled() if key in given else []


def _claims(root: Node, given: dict[str, Node], matrix: Matrix) -> dict[str, Claim]:
    claims: dict[str, Claim] = {}
    for key, role in _ROLES.items():
        for item in _items(given, key):
            claim = read_claim(item, role, matrix)
            if claims.setdefault(claim.id, claim) is not claim:
                raise item.error(f"the id {shown(claim.id)} is given twice", "Give this one another.")
    if not any(claim.role == "claim" and claim.experiment for claim in claims.values()):
        raise given.get("claims", root).key_error(
            "the thread has no claim that can be measured",
            "List one under `claims`. `envlag repro --new NAME` makes an example.",
        )
    return claims


def _inference(node: Node, claims: dict[str, Claim]) -> Inference:
    given = given_keys(node, ("says", "holding", "refuted"), "an item of `explanation`", "says: ...")
    holding, refuted = (
        tuple(known_name(item, f"`{key}`", claims, "ids") for item in _items(given, key))
        for key in ("holding", "refuted")
    )
    if not holding and not refuted:
        raise node.error("this sentence rests on no result", "List ids under `holding` or `refuted`.")
    return Inference(says=sentence(node, given, "says", "the sentence"), holding=holding, refuted=refuted)


def _at_full_size(node: Node | None, matrix: Matrix) -> list[Scenario]:
    scenarios = {scenario.name: scenario for scenario in matrix.scenarios}
    for name, changes in node.mapping("`full`", "full: {train: {args: --epochs 50}}").items() if node else ():
        check_key(name, changes, scenarios, "`full`, whose keys are the matrix's scenarios")
        keys = given_keys(changes, ("params", "args", "deadline"), "a full size", "params: {batch: 4000}")
        scenarios[name] = override(scenarios[name], keys)
    return list(scenarios.values())
