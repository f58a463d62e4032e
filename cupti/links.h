// Records what CUPTI's device record lacks: the bus, and a few driver attributes.
#pragma once

// Does nothing before CUDA has started, or once it has succeeded. Not for use inside a callback.
void links_record(void);
