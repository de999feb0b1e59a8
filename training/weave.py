"""Train the network that takes the weave out of a picture. See docs/networks.md."""

import argparse
import time
from itertools import count
from multiprocessing import Pool
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file

from napari_paintreg.networks.running import SHIPPED
from napari_paintreg.networks.weave import WeaveNet
from training.loop import ADAM_RATE, MUON_RATE, WARM_STEPS, muon, save
from training.scenes import SIDE
from training.weaves import example, material

stock = None  # the workers inherit it


def _example(seed):
    return example(seed, stock)


def _examples(settings, device):
    """Made on all cores, and held on the device."""
    global stock
    cv2.setNumThreads(1)
    first = settings.seed * 10**6
    with Pool() as pool:
        stock = np.array(pool.map(material, range(first, first + settings.examples // 16), 4))
    with Pool() as pool:
        held = torch.empty((settings.examples, 6, SIDE, SIDE), dtype=torch.float16, device=device)
        for index, one in enumerate(pool.imap(_example, range(first, first + settings.examples), 8)):
            held[index] = torch.from_numpy(one)
    return held


def _batch(examples, size, crop, rng):
    """Mirrored and inverted at random. A mirrored wave runs the other way."""
    places = zip(
        rng.integers(len(examples), size=size), *rng.integers(0, SIDE - crop + 1, (2, size)), strict=True
    )
    batch = torch.stack(
        [examples[index, :, top : top + crop, left : left + crop] for index, top, left in places]
    ).float()
    for axis, wave in ((3, 2), (2, 4)):
        if rng.random() < 0.5:
            batch = batch.flip(axis)
            batch[:, wave] *= -1
    return batch * float(rng.choice([-1, 1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=420, help="of training, after the examples are made")
    parser.add_argument("--examples", type=int, default=12_000)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--crop", type=int, default=256, help="in px")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rate", type=float, default=0.5, help="of learning, as a share of the usual")
    parser.add_argument("--start", type=Path, help="weights to go on from, instead of random ones")
    parser.add_argument("--out", type=Path, default=SHIPPED / "weave.safetensors")
    parser.add_argument("--device", default="cuda")
    settings = parser.parse_args()
    began, examples = time.monotonic(), _examples(settings, settings.device)
    print(f"made the examples in {time.monotonic() - began:.0f} s", flush=True)
    torch.set_num_threads(settings.threads)
    torch.manual_seed(settings.seed)
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
    network, rng = WeaveNet(), np.random.default_rng(settings.seed)
    if settings.start:
        network.load_state_dict(load_file(settings.start))
        network.eval()  # its normalisation now stays as it will be in use
    network.to(settings.device, memory_format=torch.channels_last)
    kernels = [each for each in network.parameters() if each.ndim == 4 and min(each.shape[:2]) > 8]
    others = [each for each in network.parameters() if all(each is not kernel for kernel in kernels)]
    momenta, adam = (
        [torch.zeros_like(one) for one in kernels],
        torch.optim.AdamW(others, weight_decay=0, fused=True),
    )
    began, recent = time.monotonic(), 0
    for step in count(1):
        if (left := 1 - (time.monotonic() - began) / settings.seconds) <= 0:
            break
        pace, batch = (
            settings.rate * min(step / WARM_STEPS, 1, 1.4 * left),
            _batch(examples, settings.batch, settings.crop, rng),
        )
        with torch.autocast(settings.device, torch.bfloat16, enabled=settings.device == "cuda"):
            loss = ((network(batch[:, :5]) - batch[:, 5:]).square().mean((1, 2, 3)) + 0.01).sqrt().mean()
        network.zero_grad()
        loss.backward()
        adam.param_groups[0]["lr"] = ADAM_RATE * pace
        adam.step()
        for kernel, momentum in zip(kernels, momenta, strict=True):
            muon(kernel, momentum, MUON_RATE * pace)
        recent += loss.detach() / 1000
        if step % 1000 == 0:
            print(f"step {step}, {time.monotonic() - began:.0f} s: {recent:.4f}", flush=True)
            save(network, settings.out, None)
            recent = 0
    save(network.half(), settings.out, None)


if __name__ == "__main__":
    main()
