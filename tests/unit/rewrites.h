// Every rewrite. Those that belong to one cause have no header, since nothing else uses them.
#pragma once

#include "analyzer/replay/edits.h"

#define EACH_REWRITE(DO)        \
    DO(drop_wait)               \
    DO(defer_wait)              \
    DO(pin_copy)                \
    DO(read_from_cache)         \
    DO(keep_buffer)             \
    DO(use_neighbouring_stream) \
    DO(do_on_host)              \
    DO(keep_first)              \
    DO(keep_pool)               \
    DO(keep_value_on_device)    \
    DO(use_own_stream)          \
    DO(use_side_stream)         \
    DO(seed_once)               \
    DO(precompile)              \
    DO(launch_asynchronously)   \
    DO(use_graph)               \
    DO(preload_kernels)         \
    DO(use_more_queues)         \
    DO(merge_copies)            \
    DO(wait_seldom)             \
    DO(drop_presumed_order)     \
    DO(upload_once)             \
    DO(download_when_read)      \
    DO(use_several_streams)     \
    DO(select_in_one_pass)      \
    DO(fetch_later)

#define DECLARE_REWRITE(name) extern const struct rewrite name;
EACH_REWRITE(DECLARE_REWRITE)
extern const struct rewrite skip_host_function[];
