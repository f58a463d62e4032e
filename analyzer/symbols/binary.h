// Finds the very files that a process had loaded, and their debug files. Never uses the network.
#pragma once

#include <libelf.h>

#include "analyzer/symbols/store.h"

struct binary {
    Elf *program;        // NULL if it is gone, has changed, or was not to be opened
    Elf *debug;          // the separate debug file, or NULL
    int descriptors[2];  // libdw finds .dwo and dwz files through them
    const char *problem; // why there is neither, as in "has changed since the run"
    uint64_t modified_unix_ns;
};

// Maps the build-ids of the files directly in these folders to their paths.
GHashTable *binary_index_folders(GStrv folders);
// With `folders_only`, no path that came from the trace is opened.
struct binary binary_open(const struct symbols *symbols, const struct image *image,
                          GHashTable *folder_index, bool folders_only);
void binary_close(struct binary *binary);
// Names the function of each of the image's locations, in one frame each.
void binary_name_functions(struct symbols *symbols, const struct binary *binary,
                           const struct image *image, struct frame *frames);
