// A trace file being written, shared by all of its writers without a lock.
// No descriptor is kept: the host program may close or reuse any, so each use reopens the path.
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "trace/format.h"

struct trace_file {
    char path[PATH_MAX];
    dev_t device;
    ino_t inode;
    uint64_t max_size;
    size_t page_size;
    _Atomic uint64_t size; // handed out so far; the top bit is set once the file is closed
    atomic_int error;      // the errno that stopped recording
    atomic_int changing;   // writers that are between two chunks
    struct trace_header *header;
    struct trace_header unmapped_header;
};

// A piece of the file. Stores into a mapped one outlive the process with no further step.
struct trace_extent {
    char *bytes;
    uint64_t offset;
    uint32_t size;
    bool mapped;
};

// Returns 0 or an errno; EEXIST if anything has that name. The path must be absolute.
int trace_file_create(struct trace_file *file, const char *path, const struct trace_header *header,
                      uint64_t max_size);
// Gives zeroed space of at least `size` bytes. Fails once the file is closed or has met an error.
bool trace_file_extend(struct trace_file *file, uint32_t size, struct trace_extent *extent);
// Needed only where the file system cannot map files.
void trace_file_write_through(struct trace_file *file, const struct trace_extent *extent,
                              const void *bytes, size_t size);
void trace_extent_release(struct trace_extent *extent);
void trace_file_count_loss(struct trace_file *file);
void trace_file_close(struct trace_file *file, uint64_t end_ns);
bool trace_file_is_closed(const struct trace_file *file);
// For a process that outlives the file, whose mappings would keep its disk space in use. These put
// plain memory in their place, since a writer may still be at work. The first is for a closed file,
// and says whether its writers now keep their chunks, which the second needs.
bool trace_file_detach(struct trace_file *file);
void trace_extent_detach(const struct trace_extent *extent);
