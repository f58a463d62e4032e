"""Rewrites a trace of cctrace's own as the tables that `nsys export --type sqlite` has.

It leaves out what Nsight Systems does not record by default: arguments, stacks, data, host samples,
hardware queues, which event is recorded, a graph's nodes, the calls of queries, the loading of
kernels, and copies between host buffers. The times stay cctrace's, so this tests the import and is
the source of no figure about Nsight Systems.
"""

import re
import sqlite3
from collections import defaultdict

NO_ID = 2**32 - 1
NOT_READY = 600
OPERATION = "start end deviceId contextId streamId correlationId globalPid"
COLUMNS = {
    "StringIds": "id value",
    "META_DATA_EXPORT": "name value",
    "META_DATA_CAPTURE": "name value",
    "PROCESSES": "pid name",
    "CUPTI_ACTIVITY_KIND_RUNTIME": "start end globalTid correlationId nameId returnValue"
    " callchainId",
    "CUPTI_ACTIVITY_KIND_KERNEL": OPERATION + " demangledName mangledName registersPerThread gridX"
    " gridY gridZ blockX blockY blockZ staticSharedMemory dynamicSharedMemory",
    "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": OPERATION,
    "CUPTI_ACTIVITY_KIND_MEMCPY": OPERATION + " bytes copyKind srcKind dstKind",
    "CUPTI_ACTIVITY_KIND_MEMSET": OPERATION + " bytes memKind",
    "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION": OPERATION + " eventId",
    "CUPTI_ACTIVITY_KIND_CUDA_EVENT": "contextId streamId correlationId globalPid eventId",
    "CUPTI_ACTIVITY_KIND_OVERHEAD": "start end globalTid correlationId overheadType",
    "PROFILER_OVERHEAD": "start end globalTid",
    "OSRT_API": "start end globalTid nameId",
    "CUDA_CALLCHAINS": "id stackDepth symbol module originalIP unresolved",
    "NVTX_EVENTS": "start end eventType text globalTid domainId",
    "TARGET_INFO_CUDA_STREAM": "streamId processId contextId priority flag",
    "TARGET_INFO_GPU": "id cuDevice name smCount asyncEngines computeMajor computeMinor"
    " maxWarpsPerSm maxBlocksPerSm maxRegistersPerSm maxShmemPerSm",
}
# From cctrace's numbers to the export's.
MEMORIES = {0: 7, 1: 0, 2: 1, 3: 2, 4: 4}
DIRECTIONS = {0: 0, 1: 1, 2: 2, 3: 8, 4: 9, 5: 10}
OVERHEADS = {2: 2, 3: 6, 4: 7, 5: 8}
HOST_TO_HOST, FILL = 4, 6
FUNCTION_LOAD = 4
UNTRACED = re.compile(r"cu(da)?(EventElapsedTime|FuncGetAttributes|SetDevice\w*|Get\w+)")
WAITS = re.compile(r"cu(da)?(\w+Synchronize|\w+Query|StreamWaitEvent)")


class Export:
    """`events` is as with --cuda-event-trace=true, and `stacks` as with --cudabacktrace=all.
    `full` has the queries, the driver's overheads and the host's copies."""

    def __init__(self, events=False, stacks=False, full=False):
        self.events, self.stacks, self.full = events, stacks, full
        self.strings = {}
        self.rows = defaultdict(list)
        self.rows["META_DATA_EXPORT"] = [
            ("EXPORT_PRODUCT_VERSION", "2025.3.1.90"),
            ("EXPORT_SCHEMA_VERSION", "3.20.2"),
        ]

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings))

    def add(self, table, *row):
        assert len(row) == len(COLUMNS[table].split()), table
        self.rows[table].append(row)

    def with_process(self, trace, pid=4121):
        _Process(self, trace, pid).add_all()
        return self

    def write(self, path):
        """Only a table with rows is made."""
        self.rows["StringIds"] = [(number, text) for text, number in self.strings.items()]
        database = sqlite3.connect(path)
        for table, rows in self.rows.items():
            columns = COLUMNS[table].split()
            database.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            database.executemany(
                f"INSERT INTO {table} VALUES ({','.join('?' * len(columns))})", rows
            )
        database.commit()
        database.close()
        return path


class _Process:
    def __init__(self, export, trace, pid):
        self.export, self.add, self.trace, self.pid = export, export.add, trace, pid
        self.global_pid = 1 << 48 | pid << 24
        self.tids = {thread.thread: thread.tid for thread in trace["thread"]}
        self.devices = {context.context: context.device for context in trace["context"]}
        self.last_id = max(call.correlation for call in trace["call"])
        self.event_ids = {}
        self.loaders = {o.correlation for o in trace["overhead"] if o.kind == FUNCTION_LOAD}
        self.uses_driver = not any(call.name.startswith("cuda") for call in trace["call"])
        names = {string.id: string.text for string in trace["seal_string"]}
        # The last frame at an address is the function that the others were inlined into.
        self.functions = {frame.address: names.get(frame.function) for frame in trace["seal_frame"]}

    def span(self, record):
        return (time - self.trace.header.start_ns for time in (record.start_ns, record.end_ns))

    def place(self, record):
        device = self.devices.get(record.context, 0)
        return device, record.context, record.stream, record.correlation, self.global_pid

    def chain(self, call):
        if not self.export.stacks or call.stack not in self.trace.stacks:
            return None
        number = len(self.export.rows["CUDA_CALLCHAINS"])
        addresses = self.trace.stacks[call.stack].addresses
        for depth, (module, _) in enumerate(self.trace.frames(call)):
            function = self.functions.get(addresses[depth])
            symbol = self.export.string(f"{function}(int, char**)" if function else "0x1")
            where = self.export.string(module or "[unknown]"), addresses[depth]
            self.add("CUDA_CALLCHAINS", number, depth, symbol, *where, not function)
        return number

    def add_call(self, call):
        """The library folds a polling loop into one record, and sees launches in the driver."""
        name = (
            call.name
            if self.uses_driver
            else call.name.replace("cuLaunchKernel", "cudaLaunchKernel")
        )
        name_id = self.export.string(name.replace("KernelEx", "KernelExC") + "_v3020")
        start, end = self.span(call)
        tid = self.global_pid | self.tids[call.thread]
        if call.correlation in self.loaders and "Launch" in name:
            lookup = self.new_id(), self.export.string("cuLibraryGetKernel"), 0, None
            self.add("CUPTI_ACTIVITY_KIND_RUNTIME", start - 1, start - 1, tid, *lookup)
        event = self.event_ids.setdefault(call.object, len(self.event_ids))
        if "EventRecord" in name and self.export.events:
            self.add("CUPTI_ACTIVITY_KIND_CUDA_EVENT", *self.place(call)[1:], event)
        is_query = name.endswith("Query")
        polls = call.amount if is_query else 1
        step = (end - start) // polls
        for poll in range(polls):
            is_last, begin = poll == polls - 1, start + poll * step
            times = begin, end if is_last else begin + step * 3 // 4
            number = call.correlation if is_last else self.new_id()
            if self.export.full or not is_query:
                outcome = (call.result, self.chain(call)) if is_last else (NOT_READY, None)
                self.add("CUPTI_ACTIVITY_KIND_RUNTIME", *times, tid, number, name_id, *outcome)
            if WAITS.fullmatch(name) and (is_query or not call.result):
                target = call.stream or NO_ID, number, self.global_pid
                awaited = event if "Event" in name else NO_ID
                where = *self.place(call)[:2], *target, awaited
                self.add("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", *times, *where)

    def new_id(self):
        self.last_id += 1
        return self.last_id

    def add_work(self):
        graphs = {
            call.correlation: call for call in self.trace["call"] if "GraphLaunch" in call.name
        }
        nodes = defaultdict(list)
        for work in self.trace["kernel"] + self.trace["transfer"]:
            where = (*self.span(work), *self.place(work))
            if work.correlation in graphs:
                nodes[work.correlation] += where[:2]
            elif work.record == "kernel":
                shape = self.trace.shapes[work.shape]
                name = self.export.string(self.trace.kernel_name(work))
                grid = work.grid_x, work.grid_y, work.grid_z
                block = shape.block_x, shape.block_y, shape.block_z
                shared = shape.static_shared, shape.dynamic_shared
                self.add(
                    "CUPTI_ACTIVITY_KIND_KERNEL",
                    *where,
                    name,
                    name,
                    shape.registers,
                    *grid,
                    *block,
                    *shared,
                )
            elif work.direction == FILL:
                self.add(
                    "CUPTI_ACTIVITY_KIND_MEMSET",
                    *where,
                    work.bytes,
                    MEMORIES[work.destination_memory],
                )
            elif work.direction != HOST_TO_HOST or self.export.full:
                ends = MEMORIES[work.source_memory], MEMORIES[work.destination_memory]
                self.add(
                    "CUPTI_ACTIVITY_KIND_MEMCPY",
                    *where,
                    work.bytes,
                    DIRECTIONS[work.direction],
                    *ends,
                )
        for launch, times in nodes.items():
            self.add(
                "CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
                min(times),
                max(times),
                *self.place(graphs[launch]),
            )

    def add_ranges(self):
        pushed = defaultdict(list)
        marks = self.trace["range_begin"] + self.trace["range_end"]
        for mark in sorted(marks, key=lambda mark: mark.time_ns):
            nest = pushed[mark.range or (mark.thread, mark.domain)]
            if mark.record == "range_begin":
                nest.append(mark)
            elif nest:
                begin = nest.pop()
                times = (each.time_ns - self.trace.header.start_ns for each in (begin, mark))
                tid = self.global_pid | self.tids[begin.thread]
                self.add(
                    "NVTX_EVENTS", *times, 59, self.trace.strings[begin.name], tid, begin.domain
                )

    def add_machine(self):
        for stream in self.trace["stream"]:
            self.add(
                "TARGET_INFO_CUDA_STREAM",
                stream.stream,
                self.pid,
                stream.context,
                stream.priority,
                stream.kind,
            )
        for gpu in self.trace["device"]:
            kind = gpu.name, gpu.multiprocessors, gpu.copy_engines, gpu.major, gpu.minor
            limits = (
                getattr(gpu, f"{what}_per_multiprocessor")
                for what in ("warps", "blocks", "registers", "shared")
            )
            self.add("TARGET_INFO_GPU", gpu.device, gpu.device, *kind, *limits)
        self.add("PROCESSES", self.pid, self.trace.facts["program"])
        for key, value in self.trace.facts.items():
            if key.startswith("env."):
                self.add(
                    "META_DATA_CAPTURE", "PROCESS_0:ENVIRONMENT_VARIABLE", f'{key[4:]}="{value}"'
                )

    def add_all(self):
        for call in self.trace.calls():
            if not UNTRACED.fullmatch(call.name):
                self.add_call(call)
        for load in self.trace["overhead"]:
            if load.kind in OVERHEADS and self.export.full:
                tid = self.global_pid | load.tid
                self.add(
                    "CUPTI_ACTIVITY_KIND_OVERHEAD",
                    *self.span(load),
                    tid,
                    load.correlation,
                    OVERHEADS[load.kind],
                )
        for stall in self.trace["stall"]:
            self.add(
                "PROFILER_OVERHEAD", *self.span(stall), self.global_pid | self.tids[stall.thread]
            )
        for sleep in self.trace["asleep"]:
            tid, name = self.global_pid | self.tids[sleep.thread], "pthread_cond_wait"
            self.add("OSRT_API", *self.span(sleep), tid, self.export.string(name))
        self.add_work()
        self.add_ranges()
        self.add_machine()
