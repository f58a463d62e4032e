// Built with PTX and no machine code, so that the driver has to compile it on any GPU.
#include "kernels/hash.cuh"

void (*const long_hash_from_ptx)(unsigned *) = long_hash<1>;
