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

It serves CUDA 12 and 13, with a static or a shared runtime or the driver
API alone. Children inherit it, and each process that uses CUDA gets its own
trace. A process that never uses CUDA gets no file, thread or message.

Calls and GPU work come from NVIDIA's CUPTI. Where that is missing, taken or
turned off, a program with a shared runtime still gets a trace of its host
calls, and the report says what is missing and how to get it.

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
	_/opt/cuda_, or in a cctrace bundle. *cctrace doctor* shows which.

*CCTRACE_MAX_SIZE*
	The size at which recording stops, such as _500M_. K, M, G and T are
	powers of 1024. The default is _4G_.

*CCTRACE_CAPTURE*
	*all* (the default), or *profiler* to record only between
	cudaProfilerStart and cudaProfilerStop. Calls that later ones depend on,
	such as making a stream, are recorded throughout.

*CCTRACE_CURE*
	Cures to apply to the program; see CURES in *cctrace*(1). None is by
	default.

*CUDA_INJECTION64_PATH*, *NVTX_INJECTION64_PATH*
	The library sets these to its own path, unless they name another tool.
	Setting them yourself traces a program without LD_PRELOAD, through CUPTI
	alone.

A process's rank is the first that is set of RANK, OMPI_COMM_WORLD_RANK,
PMIX_RANK, PMI_RANK, MV2_COMM_WORLD_RANK and SLURM_PROCID. Its job is the
first of SLURM_JOB_ID, PBS_JOBID, LSB_JOBID, PMIX_NAMESPACE and
TORCHELASTIC_RUN_ID.

# PROMISES

*The program behaves the same.*
	Traced or not, it has the same output, files, exit status and fatal signal.
	The library installs no signal handler, takes and raises no signal, keeps
	_errno_ and CUDA's last error, and adds no cancellation point. It never
	starts CUDA, and never waits for the GPU or allocates on it, so stream
	capture is safe. It relies on no descriptor between uses, so the program may
	close or reuse any. If the program replaces its standard error, the library
	writes nothing there.

*The trace survives.*
	A call is in the file from its entry. After a crash, SIGKILL, \_exit or
	exec, the trace holds every call, including those that had not returned, and
	the GPU work that CUPTI had delivered, which is collected five times a
	second. *cctrace report* reads such a trace, and one that is still
	growing.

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
	CUPTI serves one tool. While cctrace holds it, torch.profiler and JAX's
	profiler get no GPU events; to use them, run without cctrace or with
	CCTRACE_CUPTI=off. Under Nsight or cuda-gdb it is cctrace that goes without.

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

*Hung kernels*
	CUPTI withholds a buffer that holds unfinished work. If the program is
	killed in a hang, the work in that buffer is missing, and its launches are
	shown as outstanding.

*The file*
	It is mapped, so emptying it during the run kills the program with SIGBUS.
	Moving or deleting it only stops recording. On a file system that cannot map
	files, every record is a separate write, which slows the program.

*Descriptors*
	The trace is reopened briefly for each chunk, by a thread that makes a CUDA
	call or by one that collects GPU records, which also reads each GPU's link
	from /sys once. A thread that closes descriptors it does not own at that
	very moment, or counts on getting the lowest free number, can collide with
	this, as with any library's threads.

*Stacks*
	They hold at most 128 frames, and may end at code with no unwind tables.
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
