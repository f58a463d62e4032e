cctrace(5)

# NAME

cctrace - the format of a trace file

# DESCRIPTION

*libcctrace*(7) writes one trace, usually named _\*.cct_, for each
process that uses CUDA. This page describes format version 1.0.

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
10  u16    minor          0
12  u32    pid
16  u64    run_id         random
24  u64    start_ns       when recording began
32  u64    start_unix_ns  the same moment, since 1970
40  u64    end_ns         0 unless it reached its exit handlers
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
short, to one that is missing. Strings, stacks and shapes share one space of
ids, in which 0 means none. Threads that meet a new one at the same moment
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

*tracer*, *driver*, *cupti*
	Versions. A trace of host calls alone has no *cupti*.

*cupti-problem*, *stack-problem*
	Why GPU records or stacks are missing, and the remedy.

*late*
	CUDA was running before the tracer attached.

*capture*
	_profiler_ if only the work between profiler start and stop calls was
	kept.

*cure-failed*
	The cures that were asked for and could not be applied, with commas between.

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

The first few frames are the tracer's and CUDA's own.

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

A thread end has equal times. In a stall, the tracer itself held the thread.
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
48  u64  source       of a copy
56  u64  amount
64  u32  detail
68  i32  priority     of a new stream
```

One call by the application is one record, named as the outermost layer saw
it. The record may end after _flags_; the other fields are then 0.

_stream_
	CUPTI's id, or 0 if that is not known. Without CUPTI, a number made from the
	handle, with the top bit set. For a call that makes a stream, the new one.

_flags_
	1: the legacy default stream. 2: the per-thread default stream. 4: a launch
	that may overlap the one before it in its stream. 8, 16, 32: seen by a
	wrapper, by a runtime callback, by a driver callback.

_object_
	The destination, allocation, event, graph, pool, host function or device.

_amount_
	Bytes, where the call gives them; a pool attribute's value; or the number of
	polls in a query. Queries from one stack that find work unfinished (result
	600), with under 20 us and no other call between them, are folded into the
	one that follows. The record has the first one's start and the last one's
	arguments, end and result.

_detail_
	A copy's direction, as in a transfer; the flags of a stream, event, device
	or pinned allocation; or a pool attribute's number.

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

# THE GPU

Kernels and transfers start alike:

```
 4  u32  correlation  all nodes of a graph share their launch's
 8  u64  start_ns     both 0 if it had not finished at exit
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
24  u32     megatransfers_per_second  of its bus; 0 if unknown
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

# LIMITS

*cctrace* refuses a trace with more than 400 million calls and GPU
operations, a million threads, a million streams, 65,535 contexts,
or 4,096 device and link records. Under *ulimit -v* it refuses one
unless the limit is 32 MiB more than ten times the size of its
records. A time more than 52 days after the start counts as damage.
A wait or a barrier is taken to cover at most 512 busy streams.

# SEE ALSO

*cctrace*(1), *libcctrace*(7)
