"""PPO on networks of the shapes that ML-Agents' trainer makes by default, with its number of threads."""

import os

from envlag_trial import fact

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
# The BLAS and torch both read this as they load.
os.environ.setdefault("OMP_NUM_THREADS", str(max(1, min(4, CORES // 2))))

import torch  # noqa: E402
from torch import nn  # noqa: E402

HIDDEN, ACTIONS = 128, 2
VECTOR, CAMERA, SMALL_CAMERA = (8,), (3, 84, 84), (3, 42, 42)


def network(shape, outputs):
    """Two hidden layers with swish, after the `simple` encoder where there is a camera."""
    encoder, width = [], shape[0]
    if len(shape) == 3:
        encoder = [nn.Conv2d(shape[0], 16, 8, 4), nn.LeakyReLU(), nn.Conv2d(16, 32, 4, 2), nn.LeakyReLU()]
        flat = nn.Sequential(*encoder)(torch.zeros(1, *shape)).numel()
        encoder, width = [*encoder, nn.Flatten(), nn.Linear(flat, HIDDEN), nn.LeakyReLU()], HIDDEN
    hidden = [nn.Linear(width, HIDDEN), nn.SiLU(), nn.Linear(HIDDEN, HIDDEN), nn.SiLU()]
    return nn.Sequential(*encoder, *hidden, nn.Linear(HIDDEN, outputs))


class Agent(nn.Module):
    """Takes and gives numpy arrays, so that the copies to and from a GPU are in every timing."""

    def __init__(self, shape, gpus):
        super().__init__()
        self.actor, self.critic = network(shape, ACTIONS), network(shape, 1)
        self.log_sigma = nn.Parameter(torch.zeros(ACTIONS))
        if gpus and torch.cuda.is_available():
            self.cuda()
        self.device = self.log_sigma.device
        fact("device", self.device)
        fact("threads", torch.get_num_threads())
        if gpus and any(weights.device.type != "cuda" for weights in self.parameters()):
            raise SystemExit(f"A GPU was asked for, and the weights are on {self.device}.")
        self.optimizer = torch.optim.Adam(self.parameters(), lr=3e-4)

    def policy(self, observations):
        return torch.distributions.Normal(self.actor(observations), self.log_sigma.exp(), validate_args=False)

    def act(self, observations):
        """Actions and their log probabilities."""
        with torch.no_grad():
            policy = self.policy(torch.as_tensor(observations, device=self.device))
            actions = policy.sample()
            return actions.cpu().numpy(), policy.log_prob(actions).sum(1).cpu().numpy()

    def update(self, *batch):
        """One step of Adam. Reading the loss waits for a GPU to finish it."""
        observations, actions, before, returns = (torch.as_tensor(each, device=self.device) for each in batch)
        policy, error = self.policy(observations), returns - self.critic(observations)[:, 0]
        ratio, advantage = (policy.log_prob(actions).sum(1) - before).exp(), error.detach()
        gain = torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
        loss = 0.5 * error.square().mean() - gain - 5e-3 * policy.entropy().mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()
