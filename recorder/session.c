#include "recorder/session.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "recorder/call_path.h"
#include "recorder/clock.h"
#include "recorder/message.h"

static struct trace_file first_file;
struct session session = {.file = &first_file};

OFF_THE_CALL_PATH void session_warn_if_stopped(void)
{
    static struct trace_file *_Atomic warned_of;
    struct trace_file *file = session.file;
    int error = atomic_load_explicit(&file->error, memory_order_relaxed);
    if (!error || warned_of == file || atomic_exchange(&warned_of, file) == file)
        return;
    message("recording stopped, and the program goes on: %s: %s", file->path,
            error == EOVERFLOW ? "CCTRACE_MAX_SIZE reached" : strerror(error));
}

bool session_close(enum session_state next)
{
    enum session_state recording = SESSION_RECORDING;
    if (session.pid != getpid() ||
        !atomic_compare_exchange_strong(&session.state, &recording, next))
        return false;
    trace_file_close(session.file, clock_now());
    session_warn_if_stopped();
    return true;
}
