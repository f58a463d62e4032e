"""The running loss is read with .item() at every step, so the host waits for the GPU instead of
preparing the next batch. Fix: add it up on the GPU and read it once at the end."""

import sys
import time

import torch

STEPS = 20


def prepare_batch() -> None:
    end = time.perf_counter() + 0.003
    while time.perf_counter() < end:
        pass


def train_step(weights: torch.Tensor) -> torch.Tensor:
    torch.cuda._sleep(5_000_000)  # clock cycles: about 3 ms
    return weights.mean()


def main(slow: bool) -> None:
    weights = torch.ones(1024, device="cuda")
    total = 0.0 if slow else torch.zeros((), device="cuda")
    warm = train_step(weights)
    warm += warm
    warm.item()

    torch.cuda.nvtx.range_push("measured")
    start = time.perf_counter()
    for _ in range(STEPS):
        prepare_batch()
        loss = train_step(weights)
        if slow:
            total += loss.item()  # CULPRIT blocking-sync (may be a note)
        else:
            total += loss
    torch.cuda.synchronize()
    elapsed = time.perf_counter() - start
    torch.cuda.nvtx.range_pop()
    print(f"elapsed_ms={elapsed * 1000:.3f}")
    assert float(total) == STEPS


if __name__ == "__main__":
    if sys.argv[1:] not in ([], ["slow"], ["fixed"]):
        sys.exit(f"usage: {sys.argv[0]} [slow|fixed]")
    main(sys.argv[1:] != ["fixed"])
