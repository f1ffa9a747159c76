"""The latent variable network: a hidden Markov filter over a disease's states (ASLVN paper, section 3.4.2)."""

import torch
from torch import Tensor, nn

from leafcurate.detectors.states import STATES


class LatentStateNetwork(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            nn.Linear(features, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU()
        )
        self.transition = nn.Linear(32, len(STATES) ** 2)
        self.emission = nn.Linear(features, len(STATES))
        self.prior = nn.Parameter(torch.zeros(len(STATES)))

    def log_transitions(self, features: Tensor) -> Tensor:
        """[batch, from, to] (equation 17)."""
        return self.transition(self.hidden(features)).float().unflatten(1, (len(STATES), -1)).log_softmax(2)

    def forward(self, features: Tensor, log_belief: Tensor | None = None) -> Tensor:
        """One filtering step, in logs: from the belief at the last photo, or else from the learned prior."""
        before = self.prior.log_softmax(0) if log_belief is None else log_belief
        predicted = (before[..., None] + self.log_transitions(features)).logsumexp(1)
        return (predicted + self.emission(features)).log_softmax(1)
