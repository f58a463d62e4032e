cctrace(1)

# NAME

cctrace - find why a CUDA program's work did not overlap

# SYNOPSIS

*cctrace* _verb_ [_option_...] [_argument_...]

*cctrace* [_verb_] *--help*

*cctrace* *--version*

# DESCRIPTION

cctrace reads the traces that *libcctrace*(7) makes of unmodified CUDA
programs. Its report names the source line that kept work from overlapping,
gives a fix, and predicts what the fix would save. It finds the program's
main loop by itself, and tells start-up apart from it. Only *run*
needs a GPU.

From what was observed of the program's data, it tells which waits are
needed, and finds copies that move nothing new (*redundant-copy*),
independent work on one stream (*one-stream*), and results that are used
without a wait (*missing-sync*).

From samples of the host's threads, it names the functions that the GPU
waited for (*host-bound*). JSON lists them as _host_functions_, and a
timeline has a _host code_ lane for each sampled thread.

A _dir_ stands for the _\*.cct_ files directly in it. Several
traces give one report; see *JOBS*.
Only *run*, *stop* and *seal* change
a trace, and the others also read one that is still being written.

A _trace_ may also be a file of Nsight Systems: the result of
*nsys export --type sqlite*, or the _.nsys-rep_ if *nsys* is on
the PATH. Its processes are a job, and _file_:_pid_ names one
of them. A _dir_ with no _\*.cct_ stands for its _\*.sqlite_
files, or else its _\*.nsys-rep_. Such a file has no source lines and no
arguments of calls, so places are named by the kernels beside them, and the
report says what cannot be found. It is rewritten in TMPDIR for the time of
the command.

# VERBS

## run [--] program [argument...]

Traces a program and its children, then seals their traces and reports on
standard error, also after a crash. The program keeps its standard streams
and any *LD_PRELOAD*. Hang-up, interrupt, quit, terminate, alarm and
user signals that are sent to cctrace are passed on, and cctrace ends with the
program's exit status or fatal signal. *CCTRACE_OUTPUT* says where
the traces go.

Options: *--format*, *--output*, *--range*, *--from*,
*--to*, *--debug-dir*, *--stacks*, *--all*, *--source-root*,
*--suppress*, *--capture*, *--delay*, *--duration*, *--sampling*,
*--no-preload*, *--try*.

## start pid

Opens a window in a process of yours that runs with *--capture manual* or
CCTRACE_CAPTURE=manual; see *WINDOWS*. Such a process prints its id when
it starts CUDA.

## stop pid

Closes that window, seals its trace and prints the report on standard
output. The process goes on, and can be recorded again.

Options: *--format*, *--output*, *--range*, *--from*,
*--to*, *--debug-dir*, *--stacks*, *--all*, *--source-root*,
*--suppress*.

## report trace|dir...

Prints the report on standard output.

Options: *--format*, *--output*, *--range*, *--from*,
*--to*, *--debug-dir*, *--stacks*, *--all*, *--source-root*,
*--suppress*.

## summary trace

Lists the calls, the kernels, the copies with their bandwidth, and the
streams.

Options: *--format*, *--output*, *--range*, *--from*,
*--to*, *--debug-dir*.

## why trace pattern

Shows the chain of reasons that a kernel started no earlier, with the source
line of each link. The pattern is part of the kernel's name, or
_upload_, _download_ or _memset_, in any letter case and with \*
and ? as wildcards.

Options: *--format*, *--output*, *--range*, *--from*,
*--to*, *--debug-dir*, *--number*.

## diff before after

Lists the findings that are gone, new and remaining, and the measured gain
beside what _before_ predicted for those that are gone. Either side may
be a _dir_. Findings are matched by cause, call, function and the text
of the line, so it does not matter if lines have moved. If both runs have a
main loop whose iterations are the same work, the gain is that of an iteration,
so their counts and their start-up may differ. Otherwise it is that of the
loops, if those do the same work in all; or of the whole run, apart from the
loading of kernels unless a finding about that has changed.

Options: *--format*, *--output*, *--range*, *--from*,
*--to*, *--debug-dir*, *--suppress*.

## check trace|dir...

Prints the report, gives its judgement in one line on standard error,
and exits with a status for a CI job; see *EXIT STATUS*. A
*missing-sync* is a bug, and fails whatever the limits are, unless it is
suppressed.

Options: *--format*, *--output*, *--range*, *--from*,
*--to*, *--debug-dir*, *--stacks*, *--all*, *--source-root*,
*--suppress*, *--max-loss*, *--max-loop-loss*, *--min-busy*.

## explain [cause]

Describes a cause, with an example and the fix. With no argument, lists the
causes.

## seal trace|dir...

Appends the functions, files, lines and source text of a trace's stacks to
it, so that it can be read with no binaries at hand. This is done at a
program's exit; use it after a crash, or to add debug files later. It
refuses a trace that is still being written.

Options: *--debug-dir*.

## doctor

Says what it finds of the library, libunwind, CUPTI, the driver and the GPUs,
which variables interfere, and what to do about each lack. It also says
which observations of a program's data this machine allows, and under
_samples_ whether the host's code can be sampled with no signal; see
*libcctrace*(7). Tracing works without them.

# OPTIONS

*--format* _format_
	*text* (the default) or *json*. A report can also be *html*, one
	page with a timeline; *perfetto*, a timeline of a single trace for
	ui.perfetto.dev; or *sarif*, for code scanning.

*-o*, *--output* _file_
	Writes the result to a file, whole or not at all. A trace is never
	overwritten. With *-* it goes to standard output.
	The file's name does not choose the format: one such as _x.html_
	with no *--format* gets text, and a note on standard error.

*--range* _name_
	Analyses only the time inside this NVTX range, on all threads. By default
	the analysed time runs from the first GPU work to the last.

*--from* _time_, *--to* _time_
	Analyses only this part of the trace, counted from its beginning. A time is
	a number with *ns*, *us*, *ms*, *s*, *min* or *h*,
	such as _1.5s_.

*--debug-dir* _dir_
	Looks here, by build-id, for debug files and unstripped copies of the
	binaries. It may be repeated.

*--stacks*
	Shows each finding's whole call stack.

*--all*
	Also lists, as notes, the findings that are too small to matter, and those
	that a report leaves out for brevity.

*--source-root* _dir_
	Makes SARIF's paths relative to this folder, not to the current one.

*--suppress* _file_
	Leaves out the findings that the file names; see *SUPPRESSIONS*. It may
	be repeated.

*--max-loss* _percent_
	Lets warnings pass while, in every process, all the fixes together would save
	no more than this share of the analysed time, start-up included.

*--max-loop-loss* _percent_
	The same for an iteration of the main loop, so that neither start-up nor the
	number of iterations changes the outcome. For a program with no main loop it
	is *--max-loss*. Both may be given.

*--min-busy* _percent_
	Makes *check* pass, whatever the warnings, if kernels ran for at least this
	share of the main loop, as traced; with no main loop, of the analysed time.
	It also catches idle time that has no finding, and suppressions do not
	change it. Of a job, the least busy process that gave the GPU work counts.
	With other limits, all must hold.

*--number* _n_
	Takes the kernel's _n_\-th run, not a typical one of the main loop or, with
	no loop, the one that was held up longest.

*--capture* _what_
	*all*; *manual* to record only between *cctrace start* and *stop*; or
	*profiler* for only between cudaProfilerStart and cudaProfilerStop.

*--delay* _time_, *--duration* _time_
	Starts recording this long after a process has started, and records for
	this long; see *WINDOWS*. Either may be given alone.

*--sampling* _how_
	*auto* (the default), *off*, or *signal* to name the host's running code
	where perf events are refused. The last raises SIGURG in the program.
	See *CCTRACE_SAMPLING* in *libcctrace*(7).

*--no-preload*
	Lets the driver load the tracer, for programs that refuse a preload, such as
	those built with AddressSanitizer. Nothing is then recorded without CUPTI.

*--try* _cure_[,_cure_...]
	Runs the program twice; see *CURES*.

*-h*, *--help*
	Shows a verb's options, with examples.

# WINDOWS

For a server or a long job, record a window: by the clock with *--delay*
and *--duration*, or on demand with *--capture manual*, *start* and
*stop*. With *manual*, *--duration* ends each window that *stop* has not.
Each window is a trace of its own, and is reported on when it closes. The
program runs on with CUPTI's recording off, and *run* waits for it as
ever.

CUPTI cannot be taken out of a process, so its launches stay slower after
the first window; see LIMITS in *libcctrace*(7).

The analysed time leaves out the work that was already queued when the
window opened, so make a window much longer than the program's queue.
Nothing is known of the program's set-up. The report therefore names no
line for an earlier stream or buffer, and leaves out what would rest on
them: a *redundant-copy* to such a buffer, a *missing-sync* between
kernels that share one, a pool that is emptied, and waits beside work
whose buffers were not observed, such as an earlier graph's.

# JOBS

Several traces are analysed one at a time, and their findings merged by cause
and site. Each finding shows how many processes have it and the spread of
its saving, with the figures of the process that it costs most. Totals are
those of the slowest process. Savings are never added over processes: the
plan saves only as much as lets all of them end sooner.

A trace that cannot be read is named on standard error, and the others are
still reported. That of a launcher which only started CUDA is left out. A
rank 0 whose trace does not count the ranks is taken to be alone, unless it is
read together with another rank.

# CURES

A cure needs no rebuild. It changes when work runs and how much memory
is held, never what a call computes; each entry below says what a
program could notice. None is applied unasked. *run --try* runs the
program traced, first as it is and then with the cures. It prints the
first run's report, the measured times beside the prediction, and, if
they took effect and gained 2% of the analysed time or 10% of the CPU
time, the command that keeps the cures with no tracing. If the first run
fails there is no second. Standard input is rewound between them if it
is a file.

*sleeping-waits*
	Threads sleep while they wait for a stream or the device, whatever scheduling
	the program asks for. Its other device flags stay. This saves CPU time only,
	and makes each wait a little longer. It does not reach polling loops, the
	flags of events or a stream's own synchronization policy. It is also
	accepted as *blocking-sync*, though it has nothing to do with that
	cause.

*eager-loading*
	Sets *CUDA_MODULE_LOADING=EAGER*, so that no first launch waits for
	running work. Start-up takes longer, and unused kernels take GPU memory: a
	program that fills the GPU may run out.

*more-queues*
	Sets *CUDA_DEVICE_MAX_CONNECTIONS=32*, so that fewer streams share a
	hardware queue. Under MPS this leaves room for fewer clients. Do not use it
	where the variable was set to 1 to start kernels in the order of launch, as
	some distributed training requires; *run* warns when it replaces a value.

*keep-pool*
	Removes the release threshold of each pool that the program allocates from.
	Other processes on the GPU then cannot have that memory, and a program that
	sizes its work by the free memory finds less.

The library applies *sleeping-waits* and *keep-pool* when
*CCTRACE_CURE* lists them, with or without a trace, and says so if it
cannot. They need CUPTI, which they then keep from other profilers, as tracing
does. They call the driver from CUPTI's callbacks, which NVIDIA does not
promise to support.

# SUPPRESSIONS

The file is UTF-8 text in the INI form of GLib's key files. Each section
names one intended wait, and a finding must match all of its keys:

```
# Results must be on disk before the next step.
[checkpoint]
cause = blocking-copy, blocking-sync
function = save_*
file = io/checkpoint.cu
```

*cause*
	One or more of the causes that *cctrace explain* lists.

*function*
	The function at the finding's site, or the library call there, such as
	_thrust::reduce_.

*file*
	The site's source file, or _file_:_line_.

*module*
	The executable or shared library that holds the site.

Patterns take \* and ?, and may leave out leading folders and namespaces.
Letter case matters only in patterns. A comment starts with # or ; and a
value may be quoted. Suppressed findings are counted in the report and stay
out of its plan. Sections that matched nothing are listed on standard
error.

A section written for an earlier release still silences the same fault. It is
matched against the finding, and against each of its former names:

*repeated-setup*
	The findings that it takes in, each with its own cause and line:
	*allocation-churn* where a handle is made, say, or *blocking-sync* at the
	wait before a plan is destroyed.

*redundant-copy*
	A warning on the very copies that it would remove, such as *blocking-copy*
	or *pageable-copy* at that line.

*launch-bound*
	The same at any of its launches.

*pageable-copy*
	*blocking-copy*, for a synchronous copy that needs only pinning.

*pageable-copy*, *small-copies*
	*blocking-sync*, inside a library call that may return a value.

In a Python program
	The interpreter as the site, with its module and the function
	_\_PyEval_EvalFrameDefault_, and the library call under the name of its
	native function.

# ENVIRONMENT

*NO_COLOR*
	Turns off the colours that a terminal would get.

*run* also passes on the variables of *libcctrace*(7), except
*CCTRACE_REPORT*.

# EXIT STATUS

*0*
	Success. For *check*: no warnings, or all its limits hold.

*1*
	*check* found a bug, warnings, or a limit that does not hold;
	*doctor* found a lack.

*2*
	A mistake on the command line, or a file that could not be read or written.
	For *check* also: too much is missing from the trace to call it clean, or
	it has no GPU work, or a limit has no prediction to go by, or the search for
	fixes was cut short before it found more loss than the limit, or kernels
	whose records are missing may make up what *--min-busy* lacks.

*run* ends as the program did, or with 126 or 127 if that could not be
started.

# EXAMPLES

Trace a program, fix it, and see what that gained:

```
CCTRACE_OUTPUT=before.cct cctrace run -- ./app
CCTRACE_OUTPUT=after.cct cctrace run -- ./app
cctrace diff before.cct after.cct
```

Record a server when it is under load:

```
cctrace run --capture manual -- ./server &
cctrace start 4121; sleep 10; cctrace stop 4121
```

One report on an MPI job on this machine:

```
cctrace run -- mpirun -n 4 ./solver
```

Fail a CI job that loses more than 5%:

```
cctrace check --max-loss 5 --suppress intended.ini app.cct
```

# SEE ALSO

*libcctrace*(7), *cctrace*(5)
