libcctrace(7)

# NAME

libcctrace - trace an unmodified CUDA program

# SYNOPSIS

*LD_PRELOAD=libcctrace.so* _program_ [_argument_...]

# DESCRIPTION

The library records a program's CUDA calls with their stacks, its work on
the GPU and its NVTX ranges in a trace, described in *cctrace*(5). At exit
it runs the *cctrace*(1) installed beside it, which seals the trace and
reports on standard error.

It serves CUDA 11.8, 12 and 13, with a static or a shared runtime or the
driver API alone. Children inherit it, and each process that uses CUDA gets
its own trace. A process that never uses CUDA gets no file, thread or
message.

Calls and GPU work come from NVIDIA's CUPTI. Where that is missing, taken or
turned off, a program with a shared runtime still gets a trace of its host
calls, and the report says what is missing and how to get it.

# OBSERVING DATA

With CUPTI, the library also observes the first calls from each stack, and
then those of ever rarer bursts, so the cost hardly grows with the run.

*Buffers*
	The arguments of a kernel, or of a graph's nodes, that point into memory
	which CUDA knows. This needs a driver for CUDA 12.4 or later, and
	CUDA_LOG_FILE unset.

*Accesses*
	When the thread that made a call next touches a download, or host memory that
	a kernel was given, or rewrites an upload's source. This needs hardware
	watchpoints from *perf_event_open*(2): _kernel.perf_event_paranoid_
	at 2 or less, and in a container CAP_PERFMON.

*Hashes*
	Whether an upload repeats the last one to its place, or sends a download
	back. One that does is hashed again whenever its count doubles. This needs
	*process_vm_readv*(2).

A refusal costs only that evidence, and the trace says why it is missing.
*cctrace doctor* shows which of the three a machine allows.

# SAMPLING THE HOST

With CUPTI, a thread named _cctrace-sampler_ samples the threads that make
CUDA calls, 250 times a second, to name the code that the GPU waits for. It
needs Linux 5.9 and *process_vm_readv*(2).

Blocked threads are read through _/proc_, and Python's frames from
memory. Running native code needs perf events, as accesses do, or
CCTRACE_SAMPLING=signal. Perf events show time in the kernel only with
_kernel.perf_event_paranoid_ at 1 or less, or CAP_PERFMON.

# GRAPHS

Timing a node costs about a microsecond, which ruins a graph of short
kernels. So the nodes of each executable graph are timed in its first 6
launches, and then in pairs of launches that come ever more seldom. Other
launches are timed as a whole. The analyzer fits the nodes of the last
timed launch into each, and the report says to how many it did that. Two
launches at the end of each timed run have no usable times, and are
placed by their stream's order. While one is issued, other threads'
launches wait, for at most 20 ms.

Set CCTRACE_GRAPHS=nodes if a graph's kernels change from launch to
launch, as with conditional nodes or updates.

Every node is timed anyway with a CUPTI before 12.8 or the first release
of 13.0, with CCTRACE_CAPTURE=profiler, and if recording begins after
CUDA has started, as in most windows: CUPTI would crash on a graph that
it had not seen made.

While a CUPTI before 13.2 times copies between GPUs, a graph that has
copies, even within one GPU, can fault at its first launch. So there they
are timed only until the process first captures or uses a graph, and not
at all if recording begins after CUDA has started, since CUPTI could not
then be made to stop. If such a call is left without a record, the report
says so and counts as incomplete. A copy between GPUs inside a graph is
left out unseen.

# WINDOWS

With CCTRACE_DELAY, CCTRACE_DURATION or CCTRACE_CAPTURE=manual, a thread
named _cctrace-window_ opens and closes windows. Each has its own trace.
One that the clock closes is reported on at once, as at exit.

Until the first window, CUPTI is not started. After one its records are
off, but it stays in the process; see LIMITS. Outside a window the
library's threads sleep, and no file is open or mapped. A closing window
waits for the work that was issued in it, until CUPTI has returned no
buffer for 2 seconds, which a long queue of slow kernels can outlast. The
program does not wait with it, even to exit.

*cctrace start* and *stop* reach the process through a System V
shared memory segment of mode 0600, with no signal, socket or file. They
must run as the user who started it, and in its container. The segment
ends with the process.

# ENVIRONMENT

These are read when the library is loaded, and relative paths start from the
working directory at that moment. Space around a value and the letter case
of a keyword do not matter. With a bad value the library says so in one
line, and the program runs.

*CCTRACE_OUTPUT*
	The trace's path, a folder for it, or *none* to record nothing. *%p*
	is the process id, *%h* the host, *%e* the program,
	*%q{*_VAR_*}* a variable's value and *%%* a percent sign.
	The default is _cctrace.%e.%h.%p.cct_. Nothing is overwritten: if
	_name.cct_ exists, the trace is _name.1.cct_.

*CCTRACE_REPORT*
	*stderr* (the default), a path with the same patterns, or *none* to run
	no analyzer and leave the trace unsealed.

*CCTRACE_CUPTI*
	The libcupti to load, or *off*. By default it is the program's own copy,
	or the one beside its runtime; then one under CUDA_HOME, CUDA_PATH or
	CONDA_PREFIX, on the loader's path, under _/usr/local/cuda_ or
	_/opt/cuda_, or in a cctrace bundle. CUPTI 13 comes before 12, unless
	the driver is too old for it, or all the GPUs are (before sm_75). If the
	program uses an older GPU beside a newer one, set this to a CUPTI 12.
	*cctrace doctor* shows which is chosen.

*CCTRACE_MAX_SIZE*
	The size at which recording stops, such as _500M_. K, M, G and T are
	powers of 1024. The default is _4G_.

*CCTRACE_CAPTURE*
	*all* (the default); *manual* to record only between *cctrace start*
	and *cctrace stop*; or *profiler* for only between
	cudaProfilerStart and cudaProfilerStop. With the last, calls that later
	ones depend on, such as making a stream, are recorded throughout.

*CCTRACE_DELAY*, *CCTRACE_DURATION*
	Times with a unit, such as _500ms_, _10s_ or _2h_.
	Recording starts so
	long after the library was loaded, or with CUDA if that is later, and
	lasts so long. *profiler* takes neither, and *manual* no delay.

*CCTRACE_GRAPHS*
	*auto* (the default), or *nodes* to time every node in every launch; see
	GRAPHS.

*CCTRACE_OBSERVE*
	*all* (the default), or *calls* to observe nothing of the program's data. The
	library then sets no watchpoint and reads no buffer. With
	CCTRACE_SAMPLING=off too, it opens no perf event.

*CCTRACE_SAMPLING*
	*auto* (the default) samples the host with no signal. *signal* samples
	running native code with a timer of each thread's CPU time, which raises
	SIGURG; use it where perf events are refused. *off* takes no samples,
	and starts no thread for them.

*CCTRACE_CURE*
	Cures to apply to the program; see CURES in *cctrace*(1). None is by
	default.

*CUDA_INJECTION64_PATH*, *NVTX_INJECTION64_PATH*
	The library sets these to its own path, unless they name another tool.
	Setting them yourself traces a program without LD_PRELOAD, through CUPTI
	alone.

A process is a rank if a launcher started it with others. Its rank and their
count come from the first of these pairs that shows as much: RANK and
WORLD_SIZE; OMPI_COMM_WORLD_RANK and OMPI_COMM_WORLD_SIZE; PMIX_RANK; PMI_RANK
and PMI_SIZE; MV2_COMM_WORLD_RANK and MV2_COMM_WORLD_SIZE; SLURM_PROCID and
SLURM_STEP_NUM_TASKS. A rank seals its trace at exit and prints no report. A
launcher's only process is no rank, nor is one that a batch script starts
without srun. Its job is the
first of SLURM_JOB_ID, PBS_JOBID, LSB_JOBID, PMIX_NAMESPACE and
TORCHELASTIC_RUN_ID.

# PROMISES

*The program behaves the same.*
	Traced or not, it has the same output, files, exit status and fatal signal.
	Unless CCTRACE_SAMPLING=signal asks for SIGURG, the library installs no
	signal handler, and takes and raises no signal. It keeps
	_errno_ and CUDA's last error, and adds no cancellation point. It never
	starts CUDA, and never waits for the GPU or allocates on it, so stream
	capture is safe. It relies on no descriptor between uses, so the program may
	close or reuse any. If the program replaces its standard error, the library
	writes nothing there.

*Watchpoints and hashes do not show.*
	A watchpoint raises no signal and holds no descriptor, and neither a forked
	child nor an exec inherits it. Arguments are read only once the driver has
	accepted them. The kernel reads what is hashed, so a bad address cannot crash
	the program, and managed memory is never read.

*Samples do not show.*
	The sampler's thread blocks all signals and has a table of descriptors of
	its own. SIGURG is left to a program that handles or ignores it, and a
	thread's timer is stopped while it blocks that signal; but see LIMITS.

*A seccomp filter does not kill the program for observing.*
	Under a filter, a short-lived child tries the system calls first, before CUDA
	starts. It sends no SIGCHLD, dumps no core and is not seen by *wait*(2),
	though a filter that kills it may log that. If the program adds a filter
	later, or CUDA started under one before the library did, watching, hashing
	and sampling stop.

*Python's frames are only read.*
	The library links no interpreter, never takes the GIL and changes no object.
	It keeps a libpython that it has found from being unloaded.

*The trace never holds the program's data.*
	Of a kernel's arguments it keeps only addresses in memory that CUDA knows.
	Hashes have a random key, which is not stored. Of a sampled stack it keeps
	only the addresses of code.

*The trace survives.*
	A call is in the file from its entry. After a crash, SIGKILL, \_exit or
	exec, the trace holds every call, including those that had not returned, and
	the GPU work that had ended, but for about its last 100 ms. *cctrace
	report* reads such a trace, and one that is still growing. It counts the
	time whose records are missing as unknown, never as idle.

*Failure to record is not the program's failure.*
	On a full disk, at a size limit, or with the file out of reach, there is one
	warning, recording stops, and the program goes on. What was written stays
	readable, and what was lost is counted in the report.

*Exit cannot hang.*
	The library gives up on CUPTI after 3 seconds without progress, and on the
	analyzer after 10 seconds; one line then gives the command to run. The
	analyzer sends the program no SIGCHLD and is not seen by its *wait*(2).

# LIMITS

*Other profilers*
	Before 13.2, CUPTI serves one tool at a time. Later releases can serve
	several if all of them ask for that, which cctrace does not. So while it
	holds CUPTI, torch.profiler and JAX's profiler get no GPU events; to use
	them, run without cctrace or with CCTRACE_CUPTI=off. Under Nsight or
	cuda-gdb it is cctrace that goes without.

*Debug registers*
	A thread has four, and a watch takes one or two, for at most 2,048 CUDA calls.
	A debugger that is attached when CUDA starts gets them all, and watchpoints
	that the program has set keep theirs. One that is set later may find none
	free; use CCTRACE_OBSERVE=calls.

*What a watch sees*
	Only the first and the last word of a buffer, and only one thread's own
	instructions: not *write*(2), a network card or another thread. For a
	download, it cannot tell a read from a write. Two- and three-dimensional and
	batched copies are neither watched nor hashed.

*Samples*
	A thread is sampled from its first CUDA call, and 64 at a time. Only the top
	16 KB of a native stack is read. Running native code is sampled only on
	x86-64.

*CCTRACE_SAMPLING=signal*
	A SIGURG handler that the program installs later can get a stray signal
	before the timers stop. A sampled thread with no alternate signal stack is
	given one of 1 MiB, on which the program's SA_ONSTACK handlers run too.
	On a coroutine's stack, a sample holds only the page in use.

*Graphs*
	Their buffers are those at instantiation. Later updates are not seen, nor are
	graphs of more than 1,024 nodes.

*Seccomp*
	Before Linux 5.9, a filter that the program adds to an earlier one goes
	unnoticed, and one that it adds to all threads at once can come between the
	library's check and its call. If such a filter kills for
	*perf_event_open*(2) or *process_vm_readv*(2), use
	CCTRACE_OBSERVE=calls and CCTRACE_SAMPLING=off.

*pthread_exit in the main thread*
	The library's and CUPTI's threads keep the process alive until it calls
	*exit*(3).

*A program's own libunwind*
	Unless the library is a bundle's, it shares the system's libunwind. If the
	program links to that too, a native sample has only its innermost frame. If
	it opens libunwind by name after CUDA has started, use a bundle or
	CCTRACE_SAMPLING=off, or it can deadlock.

*An old CUPTI*
	A program that loads its own CUPTI only after CUDA has started gets the one
	that the library chose, if the release is the same. Should it need a newer
	one, set CCTRACE_CUPTI to that.

*AddressSanitizer*
	A program built with it refuses to start with a preload. Set the two
	injection variables instead.

*Setuid programs*
	They are not traced.

*Fork*
	CUDA refuses a child that was forked after it started, and such a child is
	not traced until it execs.

*Early and late calls*
	If a library's constructor starts a static runtime before this library is
	ready, those first calls are missed and the report says so; setting
	CUDA_INJECTION64_PATH yourself catches them. Exit handlers that were
	registered before CUDA started run after recording has closed.

*Hung kernels and deep queues*
	CUPTI withholds a buffer that holds unfinished work. Buffers are collected
	every 30 ms, and sized for the work that the GPU lately finished in that
	time. If the program is killed in a hang, or long kernels were queued in a
	burst, all the work in such a buffer is missing, and its launches are shown as
	outstanding.

*Calls that are not timed*
	Every call that the loaded CUPTI knows is timed and named, except those that
	only read or set the host's own state, such as cudaGetDevice, and cuInit.
	Their time counts as host code.

*CUPTI's buffers*
	They take at most 128 MiB. Records that find no room are dropped, and
	counted in the report. Before 12.9, CUPTI cannot be refused a buffer;
	there, those that it returns while over the limit are counted and not
	stored.

*After a window*
	CUPTI stays in the process: only cuptiFinalize removes it, which races with
	the program's other threads, and made a graph fault. Launches then stay
	slower, graphs' most of all. If the program instantiates a graph in or
	after a window, CUPTI 13.0 also leaks 32 bytes with every later kernel
	launch. Plan to restart such a server.
	Watches that were set as the window closed keep their debug registers
	until the next window, or the end of their thread; CCTRACE_OBSERVE=calls
	sets none.

*Windows*
	An NVTX range that one window saw begin is not in the next. The first
	release of CUPTI 13.0 can deadlock when its kernel records are turned
	off, so it goes on making them; use 13.0 Update 1 or later.

*The file*
	It is mapped, so emptying it during the run kills the program with SIGBUS.
	Moving or deleting it only stops recording. On a file system that cannot map
	files, every record is a separate write, which slows the program.

*Descriptors*
	The trace is reopened briefly for each chunk, by a thread that makes a CUDA
	call or by one that collects GPU records, which also reads each GPU's link
	from /sys once. Setting a watchpoint, or counting seccomp filters, takes one
	as briefly. A thread that closes descriptors it does not own at that
	very moment, or counts on getting the lowest free number, can collide with
	this, as with any library's threads.

*Stacks*
	They hold at most 128 frames, and may end at code with no unwind tables.
	A call from a stack that the thread has used before takes no lock, on x86-64
	with glibc 2.35 or later and outside signal handlers; other calls take the
	loader's.
	On a coroutine's stack, or past code with no tables, frames are read with
	*process_vm_readv*(2), which a seccomp filter must not kill for.
	Without libunwind there are none. libunwind keeps two descriptors open,
	which it never uses.

# FILES

A trace is created with mode 0600. It holds the command line, paths, host
name and CUDA's own variables, and once sealed the source lines of its
calls, but none of the program's data.

# EXAMPLES

Keep a trace for each rank, and read them together:

```
mkdir traces
mpirun -n 4 env LD_PRELOAD=libcctrace.so CCTRACE_OUTPUT=traces ./solver
cctrace report traces
```

# SEE ALSO

*cctrace*(1), *cctrace*(5)
