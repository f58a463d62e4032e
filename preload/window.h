// Opens and closes windows, by the clock or for `cctrace start` and `stop`, on a thread of its own.
#pragma once

// Once the session has begun, if it has windows.
void window_start_keeper(void);
// At exit. A window that is open stays so, and ends as any trace does.
void window_finish_keeper(void);
