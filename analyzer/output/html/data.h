// The timeline that an HTML report carries. data.js reads it back.
#pragma once

#include <stdio.h>

#include "analyzer/findings/analysis.h"

// Writes base64 of deflate of: a line of JSON, then columns of zigzag base-128 numbers.
void html_write_data(FILE *out, const struct analysis *analysis);
