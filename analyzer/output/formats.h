// The report's writers, one from each format's file, for the table in formats.c.
#pragma once

#include "analyzer/output/output.h"

typedef void report_writer(FILE *out, const struct report *report, const struct analysis *analysis,
                           const struct output_options *options);

report_writer write_text_report, write_json_report, write_html_report, write_perfetto_report,
    write_sarif_report;
