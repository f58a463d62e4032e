"""Python programs as users write them; the argument names one. See native.cu."""

import io
import sys
from itertools import pairwise


def recurrent_training() -> None:
    """Its backward pass, on a thread of its own, makes most of the calls."""
    import torch

    network = torch.nn.LSTM(32, 32).cuda()
    data = torch.randn(8, 4, 32, device="cuda")
    for _ in range(30):
        loss = network(data)[0].sum()  # ANSWER recurrent_training
        loss.backward()
        loss.item()


def tuned_epochs() -> None:
    """cuDNN tries its algorithms first, and each epoch ends by saving a picture."""
    import torch
    from torchvision.utils import save_image

    torch.backends.cudnn.benchmark = True
    layers = [torch.nn.Conv2d(a, b, 4, 2, 1) for a, b in pairwise((3, 16, 32, 64, 96, 128, 8))]
    network = torch.nn.Sequential(*layers).cuda()
    data = torch.rand(64, 3, 64, 64, device="cuda")
    for _ in range(4):
        for _ in range(8):
            loss = network(data).sum()
            loss.backward()
        save_image(data, io.BytesIO(), format="png", normalize=True)  # ANSWER tuned_epochs


def sparse_products() -> None:
    """PyTorch sorts the matrix anew in each product, and waits for the result."""
    import torch

    indices = torch.randint(500, (2, 4000), device="cuda")
    matrix = torch.sparse_coo_tensor(indices, torch.rand(4000, device="cuda"), (500, 500))
    features = torch.rand(500, 16, device="cuda")
    for _ in range(60):
        features = torch.mm(matrix, features)  # ANSWER sparse_products
        features = features.tanh()
    features.cpu()


def first_run() -> None:
    """With an empty cache, CuPy compiles for far longer than the loop takes."""
    import cupy

    values = cupy.arange(1 << 20, dtype="float32")
    for _ in range(20):
        values = cupy.sqrt(values * values + 1).clip(0, 100)  # ANSWER first_run
    values.get()


def straight_line() -> None:
    """The same with no loop at all."""
    import cupy

    x = cupy.arange(1 << 20, dtype="float32")
    (x.cumsum() / x.std() + x.argmax() + cupy.exp(-x) * x.min()).get()  # ANSWER straight_line


def independent_threads() -> None:
    """Each has a tensor of its own. They wake each other only by letting go of the GIL."""
    import threading

    import torch

    def work(state: torch.Tensor) -> None:
        for _ in range(30):
            torch.cuda._sleep(1_600_000)  # ANSWER independent_threads
            sum(range(6000))
            state.add_(1)
            sum(range(6000))

    states = [torch.zeros(1024, device="cuda").add_(1) for _ in range(3)]
    torch.cuda._sleep(1)
    threads = [threading.Thread(target=work, args=(state,)) for state in states]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    torch.cuda.synchronize()


def threads_under_a_lock() -> None:
    """They update one tensor, so only the stream that they share keeps it right."""
    import threading

    import torch

    def work() -> None:
        for _ in range(30):
            with lock:
                torch.cuda._sleep(1_600_000)  # ANSWER threads_under_a_lock
                state.add_(1)
            sum(range(12000))

    state, lock = torch.zeros(1024, device="cuda").add_(1), threading.Lock()
    torch.cuda._sleep(1)
    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    torch.cuda.synchronize()


globals()[sys.argv[1]]()
