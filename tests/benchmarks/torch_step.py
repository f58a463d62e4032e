"""The PyTorch side of overhead.py; speaks the protocol of testapps/overhead/workloads.cu.

The model is small, so the host's launches set the pace: a tracer's worst case.
"""

import json
import os
import resource
import statistics
import sys
import time

import torch  # type: ignore[import-not-found, unused-ignore]

WARM_UP_STEPS = 5
STEPS = 40
WIDTH = 256


class Training:
    def __init__(self) -> None:
        layer = torch.nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True)
        self.model = torch.nn.TransformerEncoder(layer, num_layers=4).cuda()
        self.optimizer = torch.optim.AdamW(self.model.parameters())
        self.batch = torch.randn(16, 64, WIDTH).pin_memory()

    def timed_step_us(self) -> float:
        start = time.perf_counter()
        batch = self.batch.cuda(non_blocking=True)
        self.optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(self.model(batch), batch)
        loss.backward()
        self.optimizer.step()
        loss.item()
        return (time.perf_counter() - start) * 1e6

    def turn(self) -> dict[str, float]:
        steps = [self.timed_step_us() for _ in range(WARM_UP_STEPS + STEPS)]
        return {
            "median_us": statistics.median(steps[WARM_UP_STEPS:]),
            "mean_us": statistics.mean(steps[WARM_UP_STEPS:]),
            "operations": len(steps),
            "peak_rss_kib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        }


def main(requests_path: str, replies_path: str) -> None:
    with open(requests_path) as requests, open(replies_path, "w", buffering=1) as replies:
        torch.manual_seed(0)
        training = Training()
        training.timed_step_us()  # loads the kernels while the other processes do the same
        print(json.dumps({"pid": os.getpid(), "gpu": torch.cuda.get_device_name()}), file=replies)
        for _ in requests:
            print(json.dumps(training.turn()), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
