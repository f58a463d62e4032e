// The steps of an import, in their order, and the process that each adds to. Private to this
// folder.
#pragma once

#include "analyzer/nsys/database.h"
#include "trace/calls.h"
#include "trace/writer.h"

// The file's times count from the start of its session, and some lie before that.
#define SESSION_START (UINT64_C(1) << 56)
#define NO_ID UINT32_MAX // of a stream or an event

// A call is held back until the other tables have added to it.
struct held_call {
    struct trace_call record; // its `correlation` is its index plus one; its `stack` is at first
                              // the file's chain, plus one
    uint32_t tid;
    uint32_t kernel; // the name of the one that it launched
    bool is_captured;
    bool is_per_thread;          // its default stream is the thread's own
    bool follows_lookup;         // of a kernel, as the runtime's first launch of each does
    uint64_t gpu_start, gpu_end; // of its work; 0 if it has none
};

struct process {
    uint32_t pid;
    struct trace_file file;
    struct trace_writer writer;
    GArray *calls;            // of struct held_call, by thread and then by start
    GHashTable *correlations; // the file's to the trace's
    GHashTable *threads;      // tid to its number
    GHashTable *ids;          // of strings and shapes, by their bytes
    GHashTable *devices;      // by context
    GHashTable *legacy;       // the default stream, by context
    uint32_t last_id, last_fact;
    uint32_t named_thread; // by the last thread record,
    uint64_t named_in;     // in the chunk at this offset
    uint64_t end, migration_ns;
    bool has_pinned_copies, loads_eagerly;
};

struct import {
    struct database database;
    const char *folder;
    GPtrArray *processes; // in the order in which they were met
    GHashTable *by_pid;
};

void import_calls(struct import *import);
void import_polls(struct import *import); // a part of import_calls, before the calls are numbered
void import_gpu(struct import *import);
void import_sleeps(struct import *import);
void import_stacks(struct import *import);
void import_ranges(struct import *import);
void import_facts(struct import *import);
void presume_arguments(struct process *process);

// A column such as globalTid holds a pid, and a tid in the 24 bits below it.
uint32_t row_tid(const struct rows *row, const char *column);
// NULL for a process that made no CUDA call.
struct process *row_process(const struct import *import, const struct rows *row,
                            const char *column);
// NULL, with the database's error set, if its trace cannot be made.
struct process *row_new_process(struct import *import, const struct rows *row, const char *column);
struct process *process_with_pid(const struct import *import, int64_t pid);
void process_free(struct process *process);

uint64_t process_time(struct process *process, const struct rows *row, const char *column);
uint32_t process_thread(struct process *process, uint32_t tid);
// The call that the row's correlationId names, or NULL.
struct held_call *process_call(const struct process *process, const struct rows *row);
// The id of a record that is stored once. *is_new tells the caller to write it.
uint32_t process_id(struct process *process, const void *bytes, size_t size, bool *is_new);
// 0 for NULL.
uint32_t process_string(struct process *process, const char *text);
// A later value of a key replaces an earlier one.
void process_fact(struct process *process, const char *key, const char *value);
// Writes a record that belongs to a thread.
void process_write_for(struct process *process, uint32_t tid, enum trace_kind kind,
                       const void *record, size_t size);
