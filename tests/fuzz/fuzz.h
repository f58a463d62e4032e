// What the libFuzzer targets share. tests/fuzz/__init__.py builds, seeds and runs them.
#pragma once

#include <glib.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

// The path of a file in memory that holds these bytes until the next call.
const char *fuzz_file(const uint8_t *data, size_t size);
