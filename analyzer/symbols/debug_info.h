// Source lines and inlined frames, from DWARF.
#pragma once

#include <libelf.h>

#include "analyzer/symbols/store.h"

// frames[i] holds the one frame of the image's location i. This adds its line, and puts the frames
// inlined there before it.
void debug_info_add_frames(struct symbols *symbols, Elf *elf, const struct image *image,
                           GArray **frames);
