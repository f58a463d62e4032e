// Recognises cudart, launch stubs and Thrust in a stripped x86-64 program, by their machine code.
#pragma once

#include <libelf.h>

#include "analyzer/symbols/store.h"

// frames[i] is the frame of the image's location i. Those with no function may get a clue.
void clues_add(struct symbols *symbols, Elf *elf, const struct image *image, struct frame *frames);
