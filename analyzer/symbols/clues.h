// Recognises cudart, launch stubs and Thrust in x86-64 programs that lack symbols or lines, by
// their machine code.
#pragma once

#include <libelf.h>

#include "analyzer/symbols/store.h"

// frames[i] holds the frames of the image's location i. Those with no line may get a clue.
void clues_add(struct symbols *symbols, Elf *elf, const struct image *image, GArray **frames);
