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
gives a fix, and predicts what the fix would save. Only *run* needs a
GPU.

A _dir_ stands for the _\*.cct_ files directly in it. Several
traces give one report; see *JOBS*. Only *run* and *seal* change
a trace, and the others also read one that is still being written.

# VERBS

## run [--] program [argument...]

Traces a program and its children, then seals their traces and reports on
standard error, also after a crash. The program keeps its standard streams
and any *LD_PRELOAD*. Hang-up, interrupt, quit, terminate, alarm and
user signals that are sent to cctrace are passed on, and cctrace ends with the
program's exit status or fatal signal. *CCTRACE_OUTPUT* says where
the traces go.

Options: *--format*, *--output*, *--range*, *--from*,
*--to*, *--debug-dir*, *--stacks*, *--source-root*,
*--suppress*, *--capture*, *--no-preload*, *--try*.

## report trace|dir...

Prints the report on standard output.

Options: *--format*, *--output*, *--range*, *--from*,
*--to*, *--debug-dir*, *--stacks*, *--source-root*,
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
of the line, so it does not matter if lines have moved.

Options: *--format*, *--output*, *--range*, *--from*,
*--to*, *--debug-dir*, *--suppress*.

## check trace|dir...

Prints the report, gives its judgement in one line on standard error, and
exits with a status for a CI job; see *EXIT STATUS*.

Options: *--format*, *--output*, *--range*, *--from*,
*--to*, *--debug-dir*, *--stacks*, *--source-root*,
*--suppress*, *--max-loss*.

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
which variables interfere, and what to do about each lack.

# OPTIONS

*--format* _format_
	*text* (the default) or *json*. A report can also be *html*, one
	page with a timeline; *perfetto*, a timeline of a single trace for
	ui.perfetto.dev; or *sarif*, for code scanning.

*-o*, *--output* _file_
	Writes the result to a file, whole or not at all. A trace is never
	overwritten. With *-* it goes to standard output.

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

*--source-root* _dir_
	Makes SARIF's paths relative to this folder, not to the current one.

*--suppress* _file_
	Leaves out the findings that the file names; see *SUPPRESSIONS*. It may
	be repeated.

*--max-loss* _percent_
	Lets warnings pass while, in every process, all the fixes together would save
	no more than this share of the analysed time.

*--number* _n_
	Takes the kernel's _n_\-th run, not the one that was held up longest.

*--capture* _what_
	*all*, or *profiler* to record only between cudaProfilerStart and
	cudaProfilerStop.

*--no-preload*
	Lets the driver load the tracer, for programs that refuse a preload, such as
	those built with AddressSanitizer. Nothing is then recorded without CUPTI.

*--try* _cure_[,_cure_...]
	Runs the program twice; see *CURES*.

*-h*, *--help*
	Shows a verb's options, with examples.

# JOBS

Several traces are analysed one at a time, and their findings merged by cause
and site. Each finding shows how many processes have it and the spread of
its saving, with the figures of the process that it costs most. Totals are
those of the slowest process. Savings are never added over processes: the
plan saves only as much as lets all of them end sooner.

A trace that cannot be read is named on standard error, and the others are
still reported. That of a launcher which only started CUDA is left out.

# CURES

A cure needs no rebuild and cannot change a correct program's results.
None is applied unasked. *run --try* runs the program traced, first as
it is and then with the cures. It prints the first run's report, the
measured times beside the prediction, and, if they took effect and gained 2%
of the analysed time or 10% of the CPU time, the command that keeps the cures
with no tracing. If the first run fails there is no second. Standard input
is rewound between them if it is a file.

*blocking-sync*
	Threads sleep while they wait for a stream or the device, whatever scheduling
	the program asks for. Its other device flags stay. This saves CPU time and
	makes each short wait a little longer. It does not reach polling loops or
	the flags of events.

*eager-loading*
	Sets *CUDA_MODULE_LOADING=EAGER*, so that no first launch waits for
	running work. Start-up takes longer, and more memory.

*more-queues*
	Sets *CUDA_DEVICE_MAX_CONNECTIONS=32*, so that fewer streams share a
	hardware queue.

*keep-pool*
	Removes the release threshold of each pool that the program allocates from.
	Other processes on the GPU then cannot have that memory.

The library applies *blocking-sync* and *keep-pool* when
*CCTRACE_CURE* lists them, with or without a trace, and says so if it
cannot. They need CUPTI, which no other profiler can then have. They call
the driver from CUPTI's callbacks, which NVIDIA does not promise to
support.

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

# ENVIRONMENT

*NO_COLOR*
	Turns off the colours that a terminal would get.

*run* also passes on the variables of *libcctrace*(7), except
*CCTRACE_REPORT*.

# EXIT STATUS

*0*
	Success. For *check*: no warnings, or a loss within *--max-loss*.

*1*
	*check* found warnings, or more loss than that; *doctor* found a
	lack.

*2*
	A mistake on the command line, or a file that could not be read or written.
	For *check* also: too much is missing from the trace to call it clean, or
	*--max-loss* has no prediction to go by.

*run* ends as the program did, or with 126 or 127 if that could not be
started.

# EXAMPLES

Trace a program, mend it, and see what that gained:

```
CCTRACE_OUTPUT=before.cct cctrace run -- ./app
CCTRACE_OUTPUT=after.cct cctrace run -- ./app
cctrace diff before.cct after.cct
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
