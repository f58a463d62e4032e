#!/usr/bin/env bash
# render.sh SCDOC PAGE.scd: scdoc's output, without the empty paragraphs that mandoc warns of.
set -euo pipefail

"$1" <"$2" | awk '
    /^\.TH / { $2 = toupper($2) }
    /^\.PP?$/ { pending = !after_heading; next }
    /^\.RE$/ { print; next }
    { after_heading = /^\.(TH|SH|SS) / }
    pending && !after_heading { print ".PP" }
    { pending = 0; print }'
