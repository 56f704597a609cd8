"""As much of torch as the scenario `gpu-checks` uses. It plays the first card of the driver's stub.

Work takes no time, and moves the clock that phases read. FAULTS names what is to go wrong.
"""

import atexit
import os
import sys
import time
from types import SimpleNamespace

from envlag_trial import params

FAULTS, CASE = os.environ["FAULTS"].split(), params()["case"]
VISIBLE = [uuid for uuid in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if uuid and "blind" not in FAULTS]
IDLE_MEMORY = 100 << 20
state = SimpleNamespace(ahead=0.0, queued=0.0, done=0.0, memory=0, is_open=False)
real_clock = time.perf_counter
time.perf_counter = lambda: real_clock() + state.ahead


def card(**figures):
    for name, value in figures.items():
        with open(new := os.environ["DRIVER"] + "/new", "w") as file:
            file.write(str(value))
        os.replace(new, f"{os.environ['DRIVER']}/{name}0")


def wait():
    state.ahead, state.done, state.queued = state.ahead + state.queued, state.done + state.queued, 0


class Tensor:
    def __init__(self, *shape, device="cpu"):
        self.on_card, self.is_large = device == "cuda", shape[0] > 1000
        if self.on_card:
            if not VISIBLE:
                raise RuntimeError("No CUDA GPUs are available")
            state.is_open, state.memory = True, state.memory + 4 * shape[0] * shape[1]
            card(processes=1, memory=IDLE_MEMORY + state.memory)

    def __matmul__(self, other):
        if self.on_card and CASE == "queued":
            state.queued += 100
        elif self.is_large and "no-use" not in FAULTS:
            card(busy=95)
        time.sleep(0.01)
        return self

    def add_(self, number):
        state.ahead += 0.03 if os.environ["SLOWED_BY"] in os.environ else 0.01

    def __float__(self):
        wait()
        return 1.0

    def _itself(self, *arguments):
        return self

    __getitem__ = to = square = mean = detach = backward = _itself


class Sequential:
    def __init__(self, *layers):
        self.is_visual = "conv" in layers

    def to(self, device):
        self.weights = Tensor(1, 1, device=device)
        return self

    def parameters(self):
        return []

    def __call__(self, batch):
        gains = self.is_visual or "always-gains" in FAULTS
        state.ahead += 1 if not self.weights.on_card else 0.1 if gains else 1.5
        return batch


class Event:
    def __init__(self, enable_timing):
        self.synchronize = wait

    def record(self):
        self.at = state.done + state.queued

    def elapsed_time(self, end):
        return 1000 * (end.at - self.at)


def nothing(*arguments):
    pass


ones = randn = Tensor
nn = SimpleNamespace(
    Sequential=Sequential, Linear=nothing, ReLU=nothing, Flatten=nothing, Conv2d=lambda *sizes: "conv"
)
optim = SimpleNamespace(Adam=lambda weights: SimpleNamespace(zero_grad=nothing, step=nothing))
cuda = sys.modules["torch.cuda"] = SimpleNamespace(
    is_available=lambda: bool(VISIBLE) or "sees-all" in FAULTS,
    device_count=lambda: 2 if "sees-all" in FAULTS else len(VISIBLE),
    get_device_properties=lambda number: SimpleNamespace(
        name="Stub K80",
        total_memory=(6000 if "less-memory" in FAULTS else 12000) << 20,
        uuid=(VISIBLE or ["GPU-other"])[0][4:],
    ),
    is_initialized=lambda: state.is_open,
    synchronize=nothing if "never-waits" in FAULTS else wait,
    max_memory_allocated=lambda: state.memory,
    Event=Event,
)
if CASE == "opened" and "seems-busy" in FAULTS:
    card(busy=60)
if CASE == "opened" and "slow-driver" in FAULTS:
    card(spin=500)
atexit.register(card, processes=0, memory=IDLE_MEMORY, busy=0, spin=0)
