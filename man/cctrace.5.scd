cctrace(5)

# NAME

cctrace - the format of a trace file

# DESCRIPTION

*libcctrace*(7) writes one trace, usually named _\*.cct_, for each
process that uses CUDA, or for each window of one.
This page describes format version 1.1.

A trace is a header and then chunks of records. Integers are little-endian,
and unsigned unless their type starts with _i_. Times are nanoseconds of
a steady clock that starts as the traced machine's CLOCK_MONOTONIC, and may
drift from it by a few parts in a million. Text ends with a zero byte, and is
whatever bytes the program supplied: it need not be UTF-8. Layouts are given
as offset, type and name; bytes that are not named are zero.

A trace is valid wherever it was cut, and while it is being written.

## Header

```
 0  u8[8]  magic          89 43 43 54 0d 0a 1a 0a
 8  u16    major          1
10  u16    minor          1
12  u32    pid
16  u64    run_id         random
24  u64    start_ns       when recording began
32  u64    start_unix_ns  the same moment, since 1970
40  u64    end_ns         0 unless it was closed, as at exit
48  u64    end_size       the file's size then
56  u64    lost_records   made after recording had to stop
64  u32    stop_errno     why it had to stop, or 0
```

_stop_errno_ is a Linux error number; EOVERFLOW stands for
CCTRACE_MAX_SIZE. If it is 0 and the file is shorter than _end_size_, the
file has lost its end.

## Chunks

A chunk starts on a multiple of 4096, the first at 4096 or later.

```
 0  u32  magic  0x4b4e4843
 4  u32  size   with these 8 bytes; a multiple of 4096, at most 1 MiB
 8       records
```

Where no chunk starts, try the next multiple of 4096. Eight zero bytes there
are space that was never used; anything else is damage.

## Records

```
 0  u16  kind
 2  u16  size  of the whole record; a multiple of 8
```

A kind of 0 ends the chunk. The kind is stored last, so a record that has
one is whole.

Each chunk has one writer, and chunks are in no order. A record may
therefore refer to one that lies later in the file, or, if the run was cut
short, to one that is missing. Strings, stacks, shapes and Python lines
share one space of ids, in which 0 means none.
Threads that meet a new one at the same moment
may each store it, under the same id.

## Versions

Refuse an unknown major version. A minor version may add kinds, call ids,
facts and flags, and fields at the end of a record that has no text; skip
what you do not know, by its size.

# THE PROCESS

## 1 fact

```
 4  u32   sequence  of two values of a key, the greater sequence holds
 8  text  key=value
```

*program*, *command*, *directory*, *host*
	How and where the process was started.

*job*, *rank*
	As its launcher gave them.

*ranks*
	How many the job has, if more than one and known. Without it, rank 0 may have
	been alone.

*tracer*, *driver*, *cupti*
	Versions. A trace of host calls alone has no *cupti*.

*cupti-problem*, *stack-problem*
	Why GPU records or stacks are missing, and the remedy.

*python*, *python-problem*
	The version of the interpreter in the process, if any; and why its frames are
	missing.

*observe*
	_all_ if the program's data was observed; absent if only calls were recorded.

*buffer-problem*, *watch-problem*, *hash-problem*
	Why some or all records of that kind are missing, and the remedy. Those that
	are there still hold.

*sampling*
	_auto_ or _signal_; absent if the host was not sampled.

*sampler-problem*
	Why there are no samples, or none after some time.

*task-clock-problem*
	The same for running native code alone. Blocked threads and Python's are
	still sampled.

*no-peer-copies*
	CUPTI stopped timing copies between GPUs, or never began; see
	*libcctrace*(7).

*late*
	CUDA was running before the tracer attached.

*capture*
	_profiler_ if only the work between profiler start and stop calls was
	kept.

*window-start*, *window-end*
	Times before and after which CUDA ran unrecorded. GPU work outside them
	may have records, but no calls.

*stopped*
	When *cctrace stop* closed the window, if it did.

*checksum*
	Added by sealing: a number of bytes, a space, and the CRC-32 of that many
	from the start of the file. A mismatch is damage.

*cure-failed*
	The cures that were asked for and could not be applied, named as they were
	asked for, with commas between.

*env.*_NAME_
	One of CUDA's environment variables, as it was when CUDA started.

## 2 string

```
 4  u32   id
 8  text
```

## 3 module

```
 4  u32     generation
 8  u64     bias           subtract it to get an address in the file
16  u64     start
24  u64     end
32  u8      build_id_size
33  u8[39]  build_id
72  text    path
```

Only modules that some stack passes through are recorded. The generation
grows when one of them is unloaded. An address belongs to the module that
covers it and has the greatest generation that does not exceed its stack's.

## 4 stack

```
 4  u32         id
 8  u32         generation
12  u32         depth       at most 128
16  u64[depth]  return addresses, innermost first
```

In a call's stack, the first few frames are the tracer's and CUDA's own.

Up to 1,024 Python frames follow the return addresses, to the end of the
record, innermost first. Each is a u64 with bit 62 set and the id of a
Python line in its low 32 bits. Bit 32 is set if native code called the
frame, so the frames from one such bit to the next ran in one native call
of the interpreter. On a thread that runs PyTorch's backward pass, the
frames of the thread that waits for it come last. _depth_ may be 0.

## 29 Python line

```
 4  u32  id
 8  u32  file      a string; if relative, to the fact directory
12  u32  function  a string; with its class since Python 3.11
16  u32  line
```

# THREADS AND CALLS

## 5 thread

```
 4  u32     thread         counts from 1, and is never reused
 8  u32     tid
16  u64     first_seen_ns
24  u64     cpu_before_ns  CPU time that it had used by then
32  u8[16]  name
```

The records of kinds 6 to 9 that follow in this chunk belong to this thread.
It is repeated in each chunk that the thread writes.

## 6 thread end, 8 asleep, 9 stall

```
 8  u64  start_ns
16  u64  end_ns
```

A thread end has equal times. In a stall, the tracer itself held the thread:
from the start of a call, or from its end, to observe it.
Asleep means that of the call, or the gap between calls, that ends at
_end_ns_, the thread spent _end_ns_ - _start_ns_ off the CPU.
Intervals under 40 us are not examined for that.

## 7 call

```
 4  u16  call         an id from trace/calls.def in the source
 6  u16  result       CUDA's error code
 8  u64  start_ns
16  u64  end_ns       0 if it had not returned
24  u32  stack
28  u32  correlation  shared with the GPU work that it caused
32  u32  stream
36  u16  context
38  u16  flags
40  u64  object
48  u64  source       of a copy, or the graph that is instantiated
56  u64  amount
64  u32  detail
68  i32  priority
```

One call by the application is one record, named as the outermost layer saw
it. The record may end after _flags_; the other fields are then 0.

_stream_
	CUPTI's id, or 0 if that is not known. Without CUPTI, a number made from the
	handle, with the top bit set. For a call that makes a stream, the new one.

_flags_
	1: the legacy default stream. 2: the per-thread default stream. 4: a launch
	that may overlap the one before it in its stream. 8, 16, 32: seen by a
	wrapper, by a runtime callback, by a driver callback. 64: observed, so
	buffers, watch and hash records may refer to it.

_object_
	The destination, allocation, event, graph, pool, host function or device; or
	the handle of a new stream or executable graph.

_amount_
	Bytes, where the call gives them; a pool attribute's value; or the number of
	polls in a query. Queries from one stack that find work unfinished (result
	600), with under 20 us and no other call between them, are folded into the
	one that follows. The record has the first one's start and the last one's
	arguments, end and result.

_detail_
	A copy's direction, as in a transfer; the flags of a stream, event, device
	or pinned allocation; or a pool attribute's number. For the call
	*other*, which stands for all that have no id, the string that is its
	name.

_priority_
	That of a new stream. For a synchronous peer copy, the source's context
	times 65,536 plus the destination's; each is 0 if it is the current one.

## 30 sample

```
 4  u32  thread
 8  u64  time_ns  of the first period
16  u32  stack
20  u16  periods  of 3,999,971 ns each; at most 250
22  u8   state
```

What a thread was doing between its CUDA calls. Several periods are one
unbroken wait, or running time for which the timer raised only one signal.

_stack_
	Its innermost address is one past the instruction, so it is looked up as a
	return address is. For a thread that runs Python it holds only Python
	frames, at most 128.

_state_
	0: running. The others are blocked: 1 on a file, pipe or socket, 2 on a
	futex, 3 in poll or select, 4 in a sleep, 5 for a child, 6 in any other way.

## 10 range begin, 11 range end

```
 4  u32  thread
 8  u64  time_ns
16  u64  range    0 for a push or pop
24  u32  name     a string; 0 in an end
28  u32  domain   a string; 0 for the default
```

NVTX ranges. Pushes and pops nest within their thread and domain; others are
matched by _range_. A range may begin before the header's
_start_ns_.

## 25 stream name

As a range begin, with the handle of the stream that NVTX named for
_range_.

# THE GPU

Kernels and transfers start alike:

```
 4  u32  correlation  all nodes of a graph share their launch's
 8  u64  start_ns     0 if it had not finished, or CUPTI lost the time
16  u64  end_ns
24  u32  stream
28  u16  context
30  u16  channel      the hardware queue
```

## 12 shape

```
 4  u32     id
 8  u32     name            a string, mangled
12  u32[3]  block
24  u32     registers       for each thread
28  u32     static_shared   bytes for each block
32  u32     dynamic_shared
36  u32     cluster_blocks
```

## 13 kernel

```
32  u32  shape
36  u32  graph   0 outside graphs
40  u32  grid_x
44  u16  grid_y
46  u16  grid_z
```

With 0xffffffff for _graph_, the record stands for a whole launch of a
graph, whose nodes have none. Its shape is named "a graph". If it has no
length, the launch was not timed. The times of a graph's nodes are not to
be believed in the last launch before such a one.

## 14 transfer

```
32  u64  bytes
40  u32  graph
44  u8   direction
45  u8   source_memory
46  u8   destination_memory
```

Directions are 1 host to device, 2 device to host, 3 device to device, 4
host to host, 5 peer to peer and 6 a memset. Memory is 1 pageable, 2 pinned,
3 device or 4 managed. In both, 0 is unknown.

## 15 stream

```
 4  u32  stream
 8  u32  context
12  u32  kind         1 blocking, 2 non-blocking, 3 legacy
16  i32  priority
20  u32  correlation  of the call that made it
```

## 16 context

```
 4  u32  context
 8  u32  device
12  u32  legacy_stream
16  u32  parent           of a green context, else 0
20  u32  multiprocessors  likewise
```

## 17 device

```
 4  u32     device
 8  u8[16]  uuid
24  u64     memory_bytes
32  u64     memory_bytes_per_second
40  u32     major                    compute capability
44  u32     minor
48  u32     multiprocessors
52  u32     copy_engines
56  u32     warps                    these four for each multiprocessor
60  u32     blocks
64  u32     registers
68  u32     shared_bytes
72  text    name
```

## 18 link

```
 4  u32     flags  1 MPS, 2 uses host page tables, 4 integrated
 8  u8[16]  uuid   of the device
24  u32     megatransfers_per_second  of the slowest PCIe link to it; 0 if unknown
28  u32     lanes                     likewise
32  u32     reserved_shared_per_block
36  u32     ordinal                   as the program numbers it
```

## 19 overhead

```
 4  u32  kind
 8  u64  start_ns
16  u64  end_ns
24  u32  correlation
28  u32  tid          0 if it belongs to no thread
```

Kinds are 1 CUPTI's own work, 2 compiling PTX, 3 loading a module, 4 loading
a function and 5 a full command queue.

## 20 dropped

```
 8  u64  count  of the records that CUPTI had no room for
```

# THE PROGRAM'S DATA

These are made for a sample of the successful calls, so the lack of one
says nothing. Each has its call's _correlation_.

## 26 buffers

```
 4  u32  correlation
 8  u32  kernel       a string, mangled; 0 if there is none
12  u16  parameters   how many the kernel has
14  u8   count        at most 64
15  u8   flags        1: it may be given more than these
16       count buffers, of 24 bytes each:

 0  u64  address
 8  u64  allocation   where that starts
16  u16  parameter    counts from 0
18  u16  offset       within the parameter
20  u8   memory       as in a transfer, and never pageable
```

The words among a kernel's arguments that point into memory which CUDA
knows. A launch has one record. A call that instantiates a graph has one for
each node: in a copy or memset, parameter 0 is the destination and 1 the
source, and a node whose use of memory cannot be told has flag 1.

## 27 watch

```
 4  u32  correlation
 8  u64  address      of the host's buffer
16  u64  end_ns
24  u32  stack        that touched it, or 0
28  u8   end
29  u8   flags
```

From the end of the call until _end_ns_, its thread did not touch the first
or the last word of the buffer. For an upload only writes count. Of memory
that a kernel was given, only the byte at _address_ is watched.

_end_
	0: the watch was given up, or the buffer freed. 1: it was touched.
	2: a later copy overwrote it, or a later kernel was given it. 3: it became a
	copy's source.

_stack_
	The address after the instruction that touched it. If that is in the C
	library, a second frame is the word on top of the stack, if it points to code:
	the caller of a function with no frame, such as memcpy.

_flags_
	1: every byte was watched. 2: it was touched inside a CUDA call, as when it is
	a launch's argument. 4: one instruction touched it three times running, as a
	polling loop does.

A watch is recorded when it ends, so those of a thread that was still running
at exit, or of a process that crashed, are missing.

## 28 hash

```
 4  u32  correlation
 8  u64  sample       of 32 evenly spaced pieces of 64 bytes
16  u64  whole        of every byte; 0 if there is none
```

Of the host's side of a copy: an upload's source as the call returned, or a
download after the next wait that may have covered it. Up to 4096 bytes, both
are of every byte. A larger copy gets _whole_ only after samples have
agreed.
Hashes compare only within one trace, and between copies of one size.

# THE SEAL

A seal says what the addresses meant, so that the trace can be read without
the binaries. *cctrace*(1) appends it as ordinary chunks, beyond
_end_size_, and leaves the header alone. It is a begin record, strings and
frames, and an end record. It counts only if complete, and the last complete
one holds.

## 21 seal begin, 24 seal end

```
 4  u32  records  between the two; 0 in the begin record
```

## 22 seal string

As a string, but its ids count from 1 in each seal and come before their
use. One with id 0 is a warning for the user, such as of a binary that has
changed.

## 23 seal frame

```
 4  u32  generation       of the module that held the address
 8  u64  address          a return address
16  u64  function_offset
24  u32  function         these three are seal strings
28  u32  file
32  u32  source           the text of the line
36  u32  line
40  u32  flags            1: inlined into the next record's frame
44  u32  clue             a seal string
```

An address in inlined code has several frames, innermost first; one of which
nothing is known has none. For code with no lines, _clue_ names the
function that its machine code resembles, after "inlined " if only the code
around the call does.

A Python frame has generation 0xffffffff, and for _address_ its
value in a stack, without bit 32.

# LIMITS

*cctrace* refuses a trace with more than 400 million calls and GPU
operations (with the nodes of whole graphs), a million threads, a million
streams, 65,535 contexts, or 4,096 device and link records. Under
*ulimit -v* it refuses one unless the limit is 32 MiB more than ten times
the size of its records. A time more than 52 days after the start, or more
than a second after _end_ns_, counts as damage, as does a span that ends
before it starts. A wait or a barrier is taken to cover at most 512 busy
streams.

# SEE ALSO

*cctrace*(1), *libcctrace*(7)
