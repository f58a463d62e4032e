// What nearly every file of the analyzer includes. Only builds that ask for b_pch use this, so in
// the ordinary one a missing include is still an error.
#include <glib.h>
#include <stdio.h>
