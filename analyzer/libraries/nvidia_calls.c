// What the calls of NVIDIA's C libraries do underneath, and the remedy in their own words.
#include "analyzer/libraries/knowledge.h"

static const struct behaviour keep_handle = {
    .traits = LIBRARY_OWNS_MEMORY,
    .advice.always =
        "create the handle, plan or generator once, outside the loop, and reuse it. Creating and "
        "destroying one allocates memory and waits for the GPU.",
};

static const struct behaviour generation = {
    .traits = LIBRARY_RESEEDS,
    .advice.readback = "seed each generator once, before the loop, and let it run on. Setting the "
                       "seed, offset or ordering makes the next call rebuild the generator's "
                       "state, and wait for the GPU.",
    .advice.allocation = "create and seed each generator once, before the loop, and let it run "
                         "on. The first call after that builds the generator's state.",
};

static const struct behaviour blas_scalar = {
    .traits = LIBRARY_RETURNS_VALUE,
    .advice.readback = "call cublasSetPointerMode with CUBLAS_POINTER_MODE_DEVICE, pass a device "
                       "pointer for the result, and read the results after the loop.",
};

static const struct behaviour blas_transfer = {
    .traits = LIBRARY_TRANSFERS,
    .advice.always = "use the call's Async form on a stream of your own, with host memory from "
                     "cudaMallocHost, and wait for that stream before using the data.",
    .advice.many_calls = "copy the whole matrix in one call.",
};

static const struct behaviour solver = {
    .traits = LIBRARY_RETURNS_VALUE,
};

static const struct behaviour sparse_scalar = {
    .traits = LIBRARY_RETURNS_VALUE,
    .advice.readback = "call cusparseSetPointerMode with CUSPARSE_POINTER_MODE_DEVICE, and pass a "
                       "device pointer for the result.",
};

static const struct behaviour sparse_analysis = {
    .traits = LIBRARY_RETURNS_VALUE,
    .advice.readback = "analyse the matrix once, and reuse the descriptor while its pattern stays "
                       "the same.",
};

// cublas_v2.h renames most functions, and the user never writes the suffix.
#define BLAS(names) "(cublas(?:" names "))(?:_v2)?(?:_64)?"

// clang-format off
const struct library_call nvidia_calls[] = {
    {OWNER_CURAND, "curandGenerate\\w*", NULL, &generation, .kernels = "_Z\\d+gen.*"},
    {OWNER_CURAND, "curand(?:Create|Destroy)\\w+", NULL, &keep_handle},

    {OWNER_CUBLAS, BLAS("[SDCZ][cz]?(?:dot[uc]?|nrm2|asum)|I[sdcz]am(?:ax|in)"
                        "|(?:Dotc?|Nrm2|Asum|Iamax|Iamin)Ex"), "\\1", &blas_scalar},
    {OWNER_CUBLAS, BLAS("[SG]et(?:Vector|Matrix)(?:Async)?"), "\\1", &blas_transfer},
    {OWNER_CUBLAS, BLAS("(?:Lt)?(?:Create|Destroy)"), "\\1", &keep_handle},
    {OWNER_CUBLAS, BLAS("[A-Z]\\w+?"), "\\1"},

    {OWNER_CUFFT, "cufft(?:Xt)?(?:(?:Make)?Plan\\w+|Create|Destroy)", NULL, &keep_handle},

    {OWNER_CUSOLVER, "cusolver\\w\\w(?:Create|Destroy)", NULL, &keep_handle},
    {OWNER_CUSOLVER, "cusolver[A-Z]\\w+", NULL, &solver},

    {OWNER_CUSPARSE, "cusparse(?:Create|Destroy)", NULL, &keep_handle},
    {OWNER_CUSPARSE, "cusparse(?:SpVV|\\w+[Nn]nz\\w*)", NULL, &sparse_scalar},
    {OWNER_CUSPARSE, "cusparse\\w+_(?:analysis|workEstimation|compute|preprocess)", NULL,
     &sparse_analysis},
    {0},
};
// clang-format on
