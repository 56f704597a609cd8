"""Work whose effect on a card is known beforehand. `doctor --gpu` holds what envlag saw against it."""

import ctypes
import time

from envlag_trial import fact, params, phase

settings = params()
device = "cuda" if settings.get("gpus") else "cpu"

with phase("import"):
    import torch


def cards():
    """What the framework sees of the cards."""
    with phase("look", work=1):
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        fact("cards", count)
        if count:
            card, version = torch.cuda.get_device_properties(0), ctypes.c_int()
            ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
            fact("name", card.name)
            fact("memory", card.total_memory)
            fact("driver's CUDA", f"{version.value // 1000}.{version.value % 1000 // 10}")
            if hasattr(card, "uuid"):  # from torch 2.5
                fact("UUID", f"GPU-{card.uuid}")
    fact("device", "cuda" if count else "cpu")


def multiply(matrix, seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        float((matrix @ matrix)[0, 0])  # reading it waits for the card


def use():
    """The card is open and idle, and then busy with more memory."""
    small = torch.ones(64, 64, device=device)
    float((small @ small)[0, 0])
    with phase("sleep"):
        time.sleep(settings["seconds"])
    with phase("products", work=1):
        matrix = torch.ones(8192, 8192, device=device)
        multiply(matrix, settings["seconds"])
    fact("allocated", torch.cuda.max_memory_allocated())


def unopened():
    """It computes on the CPU, and does not say so."""
    with phase("products", work=1):
        multiply(torch.ones(256, 256), settings["seconds"])


def opened():
    torch.ones(1, 1, device=device)
    unopened()


def queued():
    """Nothing in the phase waits for the card, which times the same work by its own clock."""
    matrix = torch.ones(8192, 8192, device=device)
    float((matrix @ matrix)[0, 0])
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    with phase("queued", work=1):
        start.record()
        for _ in range(20):
            matrix @ matrix
        end.record()
    end.synchronize()
    fact("card's seconds", start.elapsed_time(end) / 1000)


def kernels():
    """So small that launching them is all of their cost."""
    cell = torch.ones(1, 1, device=device)
    for name, count, is_steady in (("warm-up", 2000, False), ("kernels", 60000, True)):
        with phase(name, work=count if is_steady else None, unit="kernel"):
            for _ in range(count):
                cell.add_(1)
    fact("device", device)


def train(name, shape, layers, steps):
    """Each batch of 64 comes from the host, as an environment's observations do."""
    model, batch = torch.nn.Sequential(*layers).to(device), torch.randn(64, *shape)
    optimiser = torch.optim.Adam(model.parameters())
    for label, count, is_steady in ((f"{name} warm-up", 5, False), (name, steps, True)):
        with phase(label, work=count if is_steady else None):
            for _ in range(count):
                optimiser.zero_grad()
                loss = model(batch.to(device)).square().mean()
                loss.backward()
                optimiser.step()
                float(loss.detach())


def training():
    nn = torch.nn
    dense = nn.Linear(32, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 4)
    train("dense", (32,), dense, 500)
    visual = nn.Conv2d(3, 32, 8, 4), nn.ReLU(), nn.Conv2d(32, 64, 4, 2), nn.ReLU(), nn.Conv2d(64, 64, 3)
    train("convolutional", (3, 84, 84), (*visual, nn.ReLU(), nn.Flatten(), nn.Linear(64 * 7 * 7, 512)), 50)
    fact("device", device)


CASES = {case.__name__: case for case in (cards, use, unopened, opened, queued, kernels, training)}
if settings["case"] not in CASES:
    raise SystemExit(f"`params.case` is {settings['case']}. It must be one of {', '.join(CASES)}.")
CASES[settings["case"]]()
