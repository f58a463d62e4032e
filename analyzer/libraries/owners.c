// How to recognise each library, and its advice where no particular call has better.
#include "analyzer/libraries/knowledge.h"

// Wheels add a hash to the names of the libraries that they bundle.
#define LIBRARY(names) ".*/lib(" names ")(-[\\da-f.]+)?\\.so[^/]*"

// clang-format off
const struct owner owners[OWNER_LIMIT] = {
    [OWNER_DRIVER] = {
        .modules = LIBRARY("cctrace|cupti|cuda|unwind|nvidia-[\\w-]+|nvToolsExt"),
    },
    [OWNER_RUNTIME] = {
        .modules = LIBRARY("cudart"),
        .namespaces = RUNTIME_INTERNALS "|__cuda[A-Z]\\w+",
        .headers = ".*/(cuda_runtime(_api)?\\.h|crt/.*)",
    },
    [OWNER_STUB] = {
        .namespaces = "(.*::)?(__wrapper)?__device_stub_.*|__sti____cudaRegisterAll.*"
                      "|__nv_cudaEntityRegisterCallback|__cuda_module_[cd]tor",
    },
    [OWNER_SYSTEM] = {
        .modules = LIBRARY("c|m|dl|pthread|stdc\\+\\+|c\\+\\+|c\\+\\+abi|gcc_s|gomp|omp|iomp5|tbb"
                           "|ffi|asan|tsan") "|.*/ld-[^/]*",
        .namespaces = "(std|__gnu_cxx|cuda::std|cuda::__\\w+|nvtx3)::.*|_start",
    },
    [OWNER_INTERPRETER] = {
        .modules = ".*/(lib)?python[\\d.]*[dmt]?(\\.so[^/]*)?"
                   "|.*/(lib-dynload|numpy|numba|cuda/bindings)/.*\\.so|.*/__triton_launcher.*",
    },
    [OWNER_THRUST] = {
        .name = "Thrust",
        .namespaces = "thrust::.*",
        .headers = ".*/thrust/.*",
        .kernels = "_ZN(6thrust|3cub).*6thrust.*|_ZN6thrust.*",
        .advice.wait = "pass thrust::cuda::par_nosync.on(stream) as the policy, and wait for the "
                       "stream before the host uses the results.",
        .advice.allocation = "give the policy an allocator that keeps its memory, one for each "
                             "stream, as in thrust::cuda::par_nosync(pool).on(stream). Thrust "
                             "otherwise allocates and frees scratch space in every call.",
        .advice.pageable = "keep the data on the device, since this copy is Thrust's own and its "
                           "memory cannot be pinned.",
        .advice.default_stream = "pass thrust::cuda::par_nosync.on(stream) as the first argument, "
                                 "and wait for the stream before the host uses the results. With "
                                 "no policy Thrust uses the default stream.",
        .advice.many_calls = "make one call over all the data, or fuse the steps with transform "
                             "and zip iterators.",
    },
    [OWNER_CUB] = {
        .name = "CUB",
        .namespaces = "cub::.*",
        .headers = ".*/cub/.*",
        .kernels = "_ZN3cub.*",
        .advice.allocation = "allocate the temporary storage once, at its largest size, and pass "
                             "it to every call.",
        .advice.default_stream = "pass a stream as the call's last argument.",
        .advice.many_calls = "handle all the pieces in one call with CUB's segmented form, such "
                             "as cub::DeviceSegmentedReduce.",
    },
    [OWNER_CURAND] = {
        .name = "cuRAND",
        .modules = LIBRARY("curand"),
        .entries = "curand(Generate|Create|Destroy|Set)[A-Z]?\\w*",
        .kernels = "_Z\\d+(gen_(sequenced|quasi|mt)|generate_seed_).*",
        .advice.allocation = "create each generator once, and keep it for the whole run.",
        .advice.default_stream = "call curandSetStream on the generator before generating, with "
                                 "one generator for each stream.",
        .advice.many_calls = "generate many batches' numbers in one call, and hand out slices of "
                             "them.",
    },
    [OWNER_CUBLAS] = {
        .name = "cuBLAS",
        .modules = LIBRARY("cublas|cublasLt|nvblas"),
        .entries = "cublas(\\w+_v2(_64)?|Lt[A-Z]\\w+|\\w+(Ex|Batched)|[SG]et(Vector|Matrix)\\w*)",
        .kernels = ".*(cublas|_xmma_gemm|nvjet_).*|(volta|turing|ampere)_\\w*gemm.*",
        .advice.allocation = "create the handle once, and give it a workspace with "
                             "cublasSetWorkspace.",
        .advice.default_stream = "call cublasSetStream on the handle first, with one handle for "
                                 "each stream.",
        .advice.many_calls = "use a batched routine, such as cublasGemmStridedBatchedEx, or "
                             "capture the calls in a CUDA graph.",
    },
    [OWNER_CUFFT] = {
        .name = "cuFFT",
        .modules = LIBRARY("cufft|cufftw|cufftMp"),
        .entries = "cufft(Exec[CRZD]2[CRZD]|(Make)?Plan(\\dd|Many)\\w*|Destroy|Xt[A-Z]\\w+)",
        .kernels = "_Z\\d+(regular|vector|composite_2way|prime)_fft.*",
        .advice.allocation = "make each plan once, and reuse it for every transform of that size.",
        .advice.default_stream = "call cufftSetStream on the plan first, with one plan for each "
                                 "stream.",
        .advice.many_calls = "do the transforms in one call, with a batch made by cufftPlanMany.",
    },
    [OWNER_CUSOLVER] = {
        .name = "cuSOLVER",
        .modules = LIBRARY("cusolver|cusolverMg"),
        .entries = "cusolver(Dn|Sp|Rf|Mg)[A-Z]\\w+",
        .advice.wait = "give each independent problem its own host thread, handle and stream, or "
                       "use a batched routine. This one waits for the GPU by design.",
        .advice.allocation = "create the handle and the workspace once, and reuse them.",
        .advice.pageable = "give each independent problem its own host thread, handle and stream, "
                           "since this copy is cuSOLVER's own and cannot be pinned.",
        .advice.default_stream = "call cusolverDnSetStream (or cusolverSpSetStream) on the handle "
                                 "first, with one handle for each stream.",
        .advice.many_calls = "use a batched routine, such as cusolverDnSpotrfBatched.",
    },
    [OWNER_CUSPARSE] = {
        .name = "cuSPARSE",
        .modules = LIBRARY("cusparse|cusparseLt"),
        .entries = "cusparse(Sp[A-Z]|[SDCZX][a-z]|Create|Destroy)\\w*",
        .kernels = "_ZN8cusparse.*",
        .advice.allocation = "create the handle, the descriptors and the buffer once, and reuse "
                             "them.",
        .advice.default_stream = "call cusparseSetStream on the handle first, with one handle for "
                                 "each stream.",
        .advice.many_calls = "multiply many vectors at once with cusparseSpMM, or capture the "
                             "calls in a CUDA graph.",
    },
    [OWNER_CUDNN] = {
        .name = "cuDNN",
        .modules = LIBRARY("cudnn\\w*"),
        .advice.default_stream = "call cudnnSetStream on the handle first.",
    },
    [OWNER_NCCL] = {
        .name = "NCCL",
        .modules = LIBRARY("nccl"),
    },
    [OWNER_OTHER_NVIDIA] = {
        .name = "an NVIDIA library",
        .modules = LIBRARY("npp\\w+|nvjpeg\\w*|cutensor\\w*|cufile|nvinfer\\w*|nvshmem\\w*|cudss"),
    },
    [OWNER_PYTORCH] = {
        .name = "PyTorch",
        .modules = LIBRARY("torch(_\\w+)?|c10(_cuda)?") "|.*/torch/(lib/lib(caffe2|shm)|_C)[^/]*",
        .namespaces = "(at|c10|c10d|torch)::.*",
        .headers = ".*/include/(ATen|c10|torch)/.*",
        .advice.wait = "keep the values in GPU tensors, and read them after the loop or every so "
                       "many steps.",
        .advice.allocation = "keep tensor shapes steady and avoid torch.cuda.empty_cache() in the "
                             "loop, so that PyTorch reuses its memory. If shapes must vary, set "
                             "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
        .advice.pageable = "keep the data in GPU tensors, or in host tensors made with "
                           "pin_memory=True.",
        .advice.default_stream = "run the independent work inside `with torch.cuda.stream(s):`, "
                                 "and join it with wait_stream.",
        .advice.many_calls = "use larger batches, or fuse the steps with torch.compile or "
                             "torch.cuda.graph.",
    },
    [OWNER_CUPY] = {
        .name = "CuPy",
        .modules = ".*/(cupy|cupyx|cupy_backends)/.*\\.so",
        .advice.wait = "keep the values in CuPy arrays, and read them after the loop. Calling "
                       "float(), printing an array or testing it in an `if` waits for the GPU.",
        .advice.allocation = "leave CuPy's memory pool on, and avoid free_all_blocks() in the "
                             "loop.",
        .advice.pageable = "allocate the host array with cupyx.empty_pinned, copy with "
                           "get(out=..., blocking=False) or set(), and wait for the stream before "
                           "using it.",
        .advice.default_stream = "run the independent work inside `with "
                                 "cupy.cuda.Stream(non_blocking=True):`, or set "
                                 "CUPY_CUDA_PER_THREAD_DEFAULT_STREAM=1.",
        .advice.many_calls = "work on whole arrays, or fuse the steps with cupy.fuse or an "
                             "ElementwiseKernel.",
    },
    [OWNER_JAX] = {
        .name = "JAX",
        .modules = ".*/(jaxlib|jax_plugins|jax_cuda\\w+)/.*\\.so",
        .advice.wait = "keep the values in JAX arrays, and read them after the loop.",
        .advice.allocation = "leave XLA_PYTHON_CLIENT_ALLOCATOR unset, so that JAX reuses its "
                             "memory.",
        .advice.pageable = "move the data once with jax.device_put, and keep it on the device.",
        .advice.many_calls = "put the whole step under jax.jit, and the loop in jax.lax.scan.",
    },
};
// clang-format on
