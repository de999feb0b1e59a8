"""The training loop: Muon for the convolutions, Adam for the rest, with checkpoints."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from training.stock import load_stock

MUON_RATE, ADAM_RATE, DECAY = 0.012, 0.004, 0.02
WARM_STEPS, CHECKPOINT_STEPS = 60, 250
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # the quintic of Jordan et al. (2024)


def options(description, steps, weights):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--work", type=Path, default=Path("build/training"), help="for material and checkpoints"
    )
    parser.add_argument("--start", type=Path, help="weights to go on from, instead of random ones")
    parser.add_argument("--rate", type=float, default=1, help="of learning, as a share of the usual")
    parser.add_argument("--out", type=Path, default=weights)
    return parser.parse_args()


def train(make_network, loss_of, settings, metadata=None):
    """Minimise `loss_of(network, stock, rng)`, which returns named losses. A stopped run resumes."""
    torch.manual_seed(settings.seed)
    torch.set_num_threads(settings.threads)
    stock = load_stock(settings.work)
    network = make_network().to(memory_format=torch.channels_last)
    checkpoint = settings.work / settings.out.name
    reached = checkpoint.with_suffix(".json")
    first = 0
    if reached.exists():
        network.load_state_dict(load_file(checkpoint))
        first = json.loads(reached.read_text())
    elif settings.start:
        network.load_state_dict(load_file(settings.start))
    kernels = [each for each in network.parameters() if each.ndim == 4 and min(each.shape[:2]) > 4]
    others = [each for each in network.parameters() if all(each is not kernel for kernel in kernels)]
    momenta = [torch.zeros_like(kernel) for kernel in kernels]
    adam = torch.optim.AdamW(others, ADAM_RATE, weight_decay=0, fused=True)
    began, recent = time.monotonic(), []
    for step in range(first, settings.steps):
        pace = settings.rate * min((step - first + 1) / WARM_STEPS, 1, 1.4 * (1 - step / settings.steps))
        losses = loss_of(network, stock, np.random.default_rng([settings.seed, step]))
        network.zero_grad()
        sum(losses.values()).backward()
        adam.param_groups[0]["lr"] = ADAM_RATE * pace
        adam.step()
        for kernel, momentum in zip(kernels, momenta, strict=True):
            muon(kernel, momentum, MUON_RATE * pace)
        recent.append([loss.item() for loss in losses.values()])
        if (step + 1) % CHECKPOINT_STEPS == 0:
            save(network, checkpoint, metadata)
            reached.write_text(json.dumps(step + 1))
            means = dict(zip(losses, np.mean(recent, axis=0).round(3).tolist(), strict=True))
            print(f"step {step + 1}, {time.monotonic() - began:.0f} s: {means}", flush=True)
            recent = []
    save(network, settings.out, metadata)


@torch.no_grad()
def muon(kernel, momentum, rate):
    """Step along the momentum with all its singular values brought near 1."""
    momentum.lerp_(kernel.grad, 0.07)
    step = kernel.grad.lerp(momentum, 0.93).flatten(1)
    step /= step.norm() + 1e-12
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(4):
        gram = step @ step.T
        step = torch.addmm(step, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), step, beta=linear)
    kernel.mul_(1 - rate * DECAY).sub_(step.reshape(kernel.shape), alpha=rate)


def save(network, file, metadata):
    save_file({name: each.contiguous() for name, each in network.state_dict().items()}, file, metadata)
