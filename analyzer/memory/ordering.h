// The orderings that a program's data needs, and the lives of its allocations.
#pragma once

#include "analyzer/memory/data.h"
#include "analyzer/memory/dependencies.h"

// What in the trace says that the program needs a wait.
enum need {
    NEED_NONE,
    NEED_RESULT,        // it completes a download whose destination is used again
    NEED_ONLY_RESULT,   // it completes a download that is no part of a series
    NEED_REFILL,        // it completes an upload whose source is refilled
    NEED_TIMING,        // the program reads an event's time next
    NEED_SHARED_MEMORY, // the host may read managed or mapped memory next
    NEED_HANDOVER,      // another thread goes on from it
    NEED_RING,      // it completes a copy whose host buffer is used again, but only after others
    NEED_EXCHANGE,  // another GPU or process may use the awaited work's data next
    NEED_FIRST_USE, // it is set-up that must happen once
    NEED_CHAIN,     // it completes a download, and the work before and after it is one chain
    NEED_LIMIT
};

enum basis {
    BASIS_PRESUMED, // from signs in the calls
    BASIS_OBSERVED, // the accesses themselves were seen
};

// What the data needs of one wait or blocking copy.
struct ordering {
    uint8_t need : 4;
    bool between_streams : 1; // a wait between a copy and work that uses it on another stream
    bool between_kernels : 1; // a wait between different kernels on different streams, of unknown
                              // data
    uint8_t basis : 1;        // of `need`
};

// The host uses what the work shares with it in the code before a later call of the same thread.
struct touch {
    uint32_t work, before;
    float share_after; // of that code
};

enum lifetime {
    LIFETIME_PLAIN,
    LIFETIME_REALLOCATED,  // a release whose site allocates again, or that allocation
    LIFETIME_EMPTIES_POOL, // a wait at which a pool gave back memory that was needed again
    LIFETIME_REFILLS_POOL,
};

// Calls are those of the excerpt's model.
struct memory {
    struct data data;
    struct dependencies dependencies;
    GArray *touches;            // by the call that they come before
    GArray *pageable_reads;     // of struct touch: the uses of pageable downloads, by download
    struct ordering *orderings; // by call of the model
    uint8_t *lifetimes;         // likewise, of enum lifetime
    uint32_t *release_sites;    // by site: where its allocations were last released, or NONE
};
