"""The host's NVIDIA GPUs and driver, and which GPUs a trial gets.

A GPU cell gets the first cards that the driver lists, by UUID, unless ENVLAG_GPUS names others. A shell's
CUDA_VISIBLE_DEVICES counts only in a Slurm job. A card that MIG has split is listed as its instances. The
local runtime, Apptainer and containers on WSL hide the other cards with CUDA_VISIBLE_DEVICES, which a script
can undo.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from envlag.model import drivers
from envlag.model.errors import BadInput, CannotRunHere
from envlag.model.host import Gpu

Answer = TypeVar("Answer")
VISIBLE = "CUDA_VISIBLE_DEVICES"
WSL = Path("/dev/dxg")


class Installed(NamedTuple):
    gpus: tuple[Gpu, ...] = ()
    driver: str | None = None
    driver_cuda: str | None = None
    """The newest CUDA that the driver knows."""
    trouble: str = ""
    """Why an installed driver does not answer."""
    numbers: tuple[int, ...] = ()
    """For each of `gpus`, the driver's number of its card."""


def asked(question: Callable[..., Answer], *arguments: Any) -> Answer | None:
    """Any one call may be unsupported, forbidden, newer than the driver, or to a card that was lost."""
    import pynvml

    try:
        return question(*arguments)
    except pynvml.NVMLError:
        return None


@contextmanager
def nvml() -> Iterator[Any]:
    """Raises NVMLError where there is no working driver."""
    import pynvml

    pynvml.nvmlInit()
    try:
        yield pynvml
    finally:
        asked(pynvml.nvmlShutdown)


@cache
def installed() -> Installed:
    import pynvml

    try:
        with nvml():
            cards = {gpu: index for index in range(pynvml.nvmlDeviceGetCount()) for gpu in _card(index)}
            cuda = asked(pynvml.nvmlSystemGetCudaDriverVersion)
            return Installed(
                tuple(cards),
                asked(pynvml.nvmlSystemGetDriverVersion),
                f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None,
                numbers=tuple(cards.values()),
            )
    except pynvml.NVMLError as error:
        absent = error.value == pynvml.NVML_ERROR_LIBRARY_NOT_FOUND
        return Installed(trouble="" if absent else str(error))


def _card(index: int) -> list[Gpu]:
    """A card that MIG has split computes only through its instances, so those stand in its place."""
    import pynvml

    devices = [card := asked(pynvml.nvmlDeviceGetHandleByIndex, index)]
    if card is not None and (mode := asked(pynvml.nvmlDeviceGetMigMode, card)) and mode[0]:
        slots = range(asked(pynvml.nvmlDeviceGetMaxMigDeviceCount, card) or 0)
        devices = [asked(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, card, slot) for slot in slots]
    return list(filter(None, map(_gpu, devices)))


def _gpu(device: Any) -> Gpu | None:
    import pynvml

    if device is None or not (uuid := asked(pynvml.nvmlDeviceGetUUID, device)):
        return None
    memory = asked(pynvml.nvmlDeviceGetMemoryInfo, device)
    name = asked(pynvml.nvmlDeviceGetName, device) or "NVIDIA GPU"
    return Gpu(name=name, uuid=uuid, memory=memory.total if memory else None)


def usable() -> tuple[Gpu, ...]:
    """All of them or a Slurm job's, or those among them that `ENVLAG_GPUS` lists."""
    cards, chosen = _allotted(), []
    for start in filter(None, os.environ.get("ENVLAG_GPUS", "").replace(" ", "").split(",")):
        if len(matches := [card for card in cards if card.uuid.startswith(start)]) != 1:
            raise BadInput(
                f"ENVLAG_GPUS names {start}, which begins the UUID of {len(matches) or 'none'} of the GPUs.",
                f"This host has {', '.join(card.uuid for card in cards) or 'none'}.",
            )
        chosen += matches
    return tuple(dict.fromkeys(chosen)) or cards


def _allotted() -> tuple[Gpu, ...]:
    host = installed()
    if "SLURM_JOB_ID" not in os.environ:
        return host.gpus
    words, cards = os.environ.get(VISIBLE, "").split(","), list(zip(host.numbers, host.gpus, strict=True))
    return tuple(gpu for word in words for number, gpu in cards if word in (str(number), gpu.uuid))


def given(count: int) -> tuple[Gpu, ...]:
    """Always the first ones, so that both sides of a comparison run on the same card."""
    if not count:
        return ()
    if count > len(cards := usable()):
        trouble, holder = installed().trouble, "Slurm job" if "SLURM_JOB_ID" in os.environ else "host"
        has = f"NVIDIA's driver says: {trouble}" if trouble else f"this {holder} has {len(cards) or 'none'}"
        raise CannotRunHere(f"It asks for `gpus: {count}`, and {has}.")
    return cards[:count]


def check_driver(cuda: str | None) -> None:
    host = installed()
    if needs := drivers.lacking(cuda, host.driver, host.driver_cuda):
        newest = drivers.newest_cuda(host.driver, host.driver_cuda)
        raise CannotRunHere(
            f"CUDA {cuda} needs {needs}, and this host's is {host.driver or f'for CUDA {host.driver_cuda}'}.",
            "Upgrade the driver" + (f', or use `cuda: "{newest}"`.' if newest else "."),
        )


def check_kernels(cuda: str | None, count: int) -> None:
    """Such a build compiles its kernels in every trial, for minutes, and that would be taken for its cost."""
    for card in given(count):
        if lack := drivers.lacks_kernels(cuda, _capability(card.uuid)):
            raise CannotRunHere(
                f"CUDA {cuda} has no kernels for {lack[0]}, such as this host's {card.name}.",
                f"Use {lack[1]}, or name another card in ENVLAG_GPUS.",
            )


@cache
def _capability(uuid: str) -> tuple[int, int] | None:
    with nvml() as library:
        device = asked(library.nvmlDeviceGetHandleByUUID, uuid)
        found = device and asked(library.nvmlDeviceGetCudaComputeCapability, device)
    return (found[0], found[1]) if found else None


def confining(count: int, declared: Mapping[str, str]) -> dict[str, str]:
    """Hides the other GPUs outside a container. As in one, declared numbers count among the given GPUs."""
    uuids = [card.uuid for card in given(count)]
    if not (installed().gpus or Path("/dev/nvidiactl").exists() or WSL.exists()):
        return {}
    visible = []
    for word in declared[VISIBLE].replace(" ", "").split(",") if VISIBLE in declared else uuids:
        named = [uuid for i, uuid in enumerate(uuids) if word == str(i) or (word and uuid.startswith(word))]
        if len(named) != 1:
            break  # as CUDA does
        visible += named
    return {VISIBLE: ",".join(visible)}
