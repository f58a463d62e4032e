"""Each piece of advice for PyTorch, followed to the letter."""

import ctypes
import threading

import torch
from cases import STEPS, Cases, Measure, Results, host_work

cases = Cases(torch.cuda.nvtx.range_push, torch.cuda.nvtx.range_pop, torch.cuda.synchronize)
LARGE = 1 << 20


def gpu_work() -> None:
    """Long enough that whatever fails to wait for it gets a wrong result."""
    torch.cuda._sleep(800_000)  # clock cycles: about 0.4 ms


def ramp(size: int = 1024) -> torch.Tensor:
    return torch.arange(size, device="cuda", dtype=torch.float32) % 1024


def advance(state: torch.Tensor) -> torch.Tensor:
    host_work()
    gpu_work()
    return state.add_(1)


def read(values: list[torch.Tensor]) -> Results:
    return list(torch.stack(values).tolist())


# ---- Values that the host reads


@cases.add("blocking-sync")
def item_each_step(slow: bool, measure: Measure) -> Results:
    state, weight, losses = ramp(), torch.ones((), device="cuda", requires_grad=True), []
    with measure:
        for _ in range(STEPS):
            loss = advance(state).sum() * weight
            losses.append(loss.item() if slow else loss.detach().clone())
        return losses if slow else read(losses)


@cases.add("small-copies")
def item_of_each_element(slow: bool, measure: Measure) -> Results:
    data = ramp(200)
    with measure:
        values = [element.item() for element in data] if slow else data.tolist()
    return values[::20]


@cases.add("blocking-sync")
def branch_on_tensor(slow: bool, measure: Measure) -> Results:
    state = ramp()
    with measure:
        for _ in range(STEPS):
            large = advance(state)[0] > 4
            if slow:  # noqa: SIM108
                state = state / 2 if large else state
            else:
                state = torch.where(large, state / 2, state)
    return list(state[:4].tolist())


@cases.add("blocking-sync", tolerance=1e-3)
def convergence_test(slow: bool, measure: Measure) -> Results:
    state = ramp()
    with measure:
        for step in range(1, 400):
            previous, state = state, advance(state * 0.85)
            if (slow or step % 50 == 0) and (previous - state)[-1] < 1e-4:
                break
    return list(state[::256].tolist())


# ---- Results whose size depends on the data, and indexing


@cases.add("blocking-sync")
def masked_select_sum(slow: bool, measure: Measure) -> Results:
    state, sums = ramp(), []
    with measure:
        for _ in range(STEPS):
            mask = advance(state) > 500
            chosen = torch.masked_select(state, mask) if slow else torch.where(mask, state, 0)
            sums.append(chosen.sum())
    return read(sums)


@cases.add("blocking-sync", tolerance=1e-6)
def boolean_index_mean(slow: bool, measure: Measure) -> Results:
    state, means = ramp(), []
    with measure:
        for _ in range(STEPS):
            mask = advance(state) > 500
            means.append(
                state[mask].mean() if slow else torch.where(mask, state, 0).sum() / mask.sum()
            )
    return read(means)


@cases.add("blocking-sync|pageable-copy")
def list_index(slow: bool, measure: Measure) -> Results:
    state, sums, places = ramp(), [], [3, 141, 592]
    index = places if slow else torch.tensor(places, device="cuda")
    with measure:
        for _ in range(STEPS):
            sums.append(advance(state)[index].sum())
    return read(sums)


@cases.add("blocking-sync")
def masked_assignment(slow: bool, measure: Measure) -> Results:
    state, other = ramp(), -ramp()
    with measure:
        for _ in range(STEPS):
            mask = advance(state) > 1000
            if slow:
                state[mask] = other[mask]
            else:
                state.copy_(torch.where(mask, other, state))
    return list(state[970::6].tolist())


@cases.add("blocking-sync|pageable-copy")
def number_assignment(slow: bool, measure: Measure) -> Results:
    state = ramp()
    with measure:
        for step in range(STEPS):
            advance(state)
            if slow:
                state[step] = 0.5
            else:
                state[step].fill_(0.5)
    return list(state[:STEPS].tolist())


# ---- Copies


@cases.add("blocking-sync|pageable-copy")
def constant_made_each_step(slow: bool, measure: Measure) -> Results:
    state, factors = ramp(4), [0.5, 1.0, 1.5, 2.0]
    once = torch.tensor(factors, device="cuda")
    with measure:
        for _ in range(STEPS):
            advance(state).mul_(torch.tensor(factors, device="cuda") if slow else once)
    return list(state.tolist())


@cases.add("blocking-sync|pageable-copy")
def number_made_each_step(slow: bool, measure: Measure) -> Results:
    state = ramp(4)
    with measure:
        for step in range(STEPS):
            rate = 1 / (step + 3)
            advance(state).add_(
                torch.tensor(rate, device="cuda") if slow else torch.full((), rate, device="cuda")
            )
    return list(state.tolist())


@cases.add("pageable-copy|blocking-sync")
def upload_of_kept_tensors(slow: bool, measure: Measure) -> Results:
    inputs = [torch.full((LARGE,), float(i), pin_memory=not slow) for i in range(4)]
    tops = []
    with measure:
        for step in range(STEPS):
            tops.append(advance(inputs[step % 4].cuda(non_blocking=not slow)).max())
    return read(tops)


class Samples:
    def __len__(self) -> int:
        return 16 * STEPS

    def __getitem__(self, index: int) -> torch.Tensor:
        for _ in range(3):
            host_work()
        return torch.full((LARGE // 16,), float(index))


@cases.add("pageable-copy|blocking-sync")
def upload_from_loader(slow: bool, measure: Measure) -> Results:
    options = {} if slow else {"num_workers": 4, "pin_memory": True}
    batches, tops = iter(torch.utils.data.DataLoader(Samples(), 16, **options)), []
    next(batches)  # the workers have started
    with measure:
        for _ in range(STEPS - 2):
            tops.append(advance(next(batches).to("cuda", non_blocking=not slow)).max())
    return read(tops)


@cases.add("pageable-copy|blocking-sync")
def download_each_step(slow: bool, measure: Measure) -> Results:
    state = ramp(LARGE // 4)
    outputs = [None if slow else torch.empty(state.shape, pin_memory=True) for _ in range(STEPS)]
    with measure:
        kept = [
            advance(state).cpu() if host is None else host.copy_(advance(state), non_blocking=True)
            for host in outputs
        ]
        torch.cuda.current_stream().synchronize()
        return [float(output[-1]) for output in kept]


@cases.add("pageable-copy|blocking-sync")
def download_with_to(slow: bool, measure: Measure) -> Results:
    state, lasts = ramp(LARGE), []
    host = torch.empty(state.shape, pin_memory=True)
    with measure:
        for _ in range(STEPS):
            gpu_work()
            state += 1
            output = state.to("cpu") if slow else host.copy_(state, non_blocking=True)
            host_work()
            if not slow:
                torch.cuda.current_stream().synchronize()
            lasts.append(float(output[-1]))
    return lasts


@cases.add("small-copies")
def upload_of_each_piece(slow: bool, measure: Measure) -> Results:
    pieces = [torch.full((64,), float(i)) for i in range(200)]
    with measure:
        moved = [piece.cuda() for piece in pieces] if slow else torch.stack(pieces).cuda()
    return read([piece[-1] for piece in moved[::20]])


# ---- Waits and streams


@cases.add("blocking-sync")
def synchronize_each_step(slow: bool, measure: Measure) -> Results:
    state = ramp(4)
    with measure:
        for _ in range(STEPS):
            advance(state)
            if slow:
                torch.cuda.synchronize()
        return list(state.tolist())


@cases.add("blocking-sync")
def wait_between_streams(slow: bool, measure: Measure) -> Results:
    state, earlier, later, sums = ramp(), torch.cuda.Stream(), torch.cuda.Stream(), []
    with measure:
        for _ in range(STEPS):
            with torch.cuda.stream(earlier):
                passed = advance(state) * 2
            if slow:
                earlier.synchronize()
            else:
                later.wait_stream(earlier)
                passed.record_stream(later)
            with torch.cuda.stream(later):
                sums.append(passed.sum())
    return read(sums)


def blocking_stream() -> torch.cuda.ExternalStream:
    """As another library would make it; PyTorch's own do not wait for the default stream."""
    handle = ctypes.c_void_p()
    if ctypes.CDLL("libcuda.so.1").cuStreamCreate(ctypes.byref(handle), 0):
        raise RuntimeError("cuStreamCreate failed")
    return torch.cuda.ExternalStream(handle.value)


def run_steps(state: torch.Tensor, steps: int) -> torch.Tensor:
    for _ in range(steps):
        gpu_work()
        state = state + 1
    return state


def fork(used: torch.Tensor, side: torch.cuda.Stream) -> None:
    side.wait_stream(torch.cuda.current_stream())
    used.record_stream(side)


def join(result: torch.Tensor, side: torch.cuda.Stream) -> torch.Tensor:
    torch.cuda.current_stream().wait_stream(side)
    result.record_stream(torch.cuda.current_stream())
    return result


@cases.add("default-stream")
def default_stream_beside_another(slow: bool, measure: Measure) -> Results:
    theirs, ours, other, side = ramp(4), -ramp(4), blocking_stream(), torch.cuda.Stream()
    with measure:
        if not slow:
            fork(ours, side)
        for _ in range(STEPS):
            with torch.cuda.stream(other):
                theirs = run_steps(theirs, 1)
            with torch.cuda.stream(None if slow else side):
                ours = run_steps(ours, 1)
        ours = ours if slow else join(ours, side)
    return [*theirs.tolist(), *ours.tolist()]


@cases.add("default-stream")
def threads_on_default_stream(slow: bool, measure: Measure) -> Results:
    states, sides = [ramp(4) * i for i in range(3)], [torch.cuda.Stream() for _ in range(3)]
    all_started = threading.Barrier(3)

    def work(i: int) -> None:
        all_started.wait()
        if not slow:
            fork(states[i], sides[i])
        with torch.cuda.stream(None if slow else sides[i]):
            states[i] = run_steps(states[i], STEPS)

    with measure:
        threads = [threading.Thread(target=work, args=(i,)) for i in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return read(
            [(s if slow else join(s, side)).sum() for s, side in zip(states, sides, strict=True)]
        )


# ---- Memory


@cases.add("allocation-churn|implicit-sync")
def empty_cache_each_step(slow: bool, measure: Measure) -> Results:
    state, tops = ramp(), []
    with measure:
        for _ in range(STEPS):
            tops.append(advance(state).repeat(8192).max())
            for _ in range(5):  # so that the release waits, even on a slow host
                gpu_work()
            if slow:
                torch.cuda.empty_cache()
    return read(tops)


@cases.add("allocation-churn|implicit-sync")
def growing_tensors(slow: bool, measure: Measure) -> Results:
    state, tops, repeats = ramp(), [], [(64 + 2 * step) << 10 for step in range(12)]
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + (480 << 20)  # for one of the tensors, but not for two
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        if not slow:
            state.repeat(max(repeats)).max()
        with measure:
            for count in repeats:
                tops.append(advance(state).repeat(count).max())
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    return read(tops)


# ---- Launches


@cases.add("launch-bound", tolerance=1e-5)
def call_for_each_item(slow: bool, measure: Measure) -> Results:
    items = ramp(100 * 64).view(100, 64)
    with measure:
        batches = [(batch * 2 + 1).sqrt() for batch in items.split(1 if slow else 100)]
    return list(torch.cat(batches)[::10, -1].tolist())


@cases.add("launch-bound", tolerance=1e-5)
def training_step_as_graph(slow: bool, measure: Measure) -> Results:
    weights = torch.zeros(64, device="cuda", requires_grad=True)
    inputs, first_steps, losses = (ramp(64 * STEPS) / 1024).view(STEPS, 64).unbind(), 3, []

    def step(batch: torch.Tensor) -> torch.Tensor:
        weights.grad = None
        hidden = batch
        for _ in range(4):
            hidden = (hidden + weights).tanh()
        loss = hidden.sum()
        loss.backward()
        weights.detach().sub_(weights.grad, alpha=0.1)
        return loss.detach()

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(None if slow else side):
        for batch in inputs[:first_steps]:
            step(batch)
    torch.cuda.current_stream().wait_stream(side)
    if not slow:
        graph, captured_batch = torch.cuda.CUDAGraph(), torch.empty_like(inputs[0])
        with torch.cuda.graph(graph):
            captured_loss = step(captured_batch)
    with measure:
        for batch in inputs[first_steps:]:
            if slow:
                losses.append(step(batch))
            else:
                captured_batch.copy_(batch)
                graph.replay()
                losses.append(captured_loss.clone())
    return read(losses)


if __name__ == "__main__":
    torch.set_num_threads(1)
    cases.run()
