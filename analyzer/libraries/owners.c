// How to recognise each library, and its advice where no particular call has better.
#include "analyzer/libraries/knowledge.h"

#define LIBRARY(names) ".*/lib(" names ")([-.][^/]*)?"

const struct owner owners[OWNER_LIMIT] = {
    [OWNER_DRIVER] = {.modules = LIBRARY("cctrace|cupti|cuda|unwind|nvidia|nvToolsExt")},
    [OWNER_RUNTIME] =
        {
            .modules = LIBRARY("cudart"),
            .namespaces = "libcudart_static_\\w+|__cudart\\d+|cudart::.*|__cuda[A-Z]\\w+",
            .headers = ".*/(cuda_runtime(_api)?\\.h|crt/.*)",
        },
    [OWNER_STUB] =
        {
            .namespaces = "(.*::)?(__wrapper)?__device_stub_.*|__sti____cudaRegisterAll.*"
                          "|__nv_cudaEntityRegisterCallback|__cuda_module_[cd]tor",
        },
    [OWNER_SYSTEM] =
        {
            .modules =
                LIBRARY("c|m|dl|pthread|stdc\\+\\+|c\\+\\+|c\\+\\+abi|gcc_s|gomp|omp|iomp5|tbb"
                        "|ffi|asan|tsan") "|.*/ld-[^/]*",
            .namespaces = "(std|__gnu_cxx|cuda::std|cuda::__\\w+|nvtx3)::.*|_start",
        },
    [OWNER_INTERPRETER] =
        {
            .modules = ".*/(lib)?python[\\d.]*[dmt]?(\\.so[^/]*)?|.*/lib-dynload/[^/]*",
        },
    [OWNER_THRUST] =
        {
            "Thrust",
            .namespaces = "thrust::.*",
            .headers = ".*/thrust/.*",
            .kernels = "_ZN(6thrust|3cub).*6thrust.*|_ZN6thrust.*",
            .advice =
                {
                    [ADVICE_WAIT] =
                        "pass thrust::cuda::par_nosync.on(stream) as the policy, and wait for the stream before the host uses the results.",
                    [ADVICE_ALLOCATION] =
                        "give the policy an allocator that keeps its memory, one for each stream, as in thrust::cuda::par_nosync(pool).on(stream). Thrust otherwise allocates and frees scratch space in every call.",
                    [ADVICE_PAGEABLE] =
                        "keep the data on the device, since this copy is Thrust's own and its memory cannot be pinned.",
                    [ADVICE_DEFAULT_STREAM] =
                        "pass thrust::cuda::par_nosync.on(stream) as the first argument, and wait for the stream before the host uses the results. With no policy Thrust uses the default stream.",
                    [ADVICE_MANY_CALLS] =
                        "make one call over all the data, or fuse the steps with transform and zip iterators.",
                },
        },
    [OWNER_CUB] =
        {
            "CUB",
            .namespaces = "cub::.*",
            .headers = ".*/cub/.*",
            .kernels = "_ZN3cub.*",
            .advice =
                {
                    [ADVICE_ALLOCATION] =
                        "allocate the temporary storage once, at its largest size, and pass it to every call.",
                    [ADVICE_DEFAULT_STREAM] = "pass a stream as the call's last argument.",
                    [ADVICE_MANY_CALLS] =
                        "handle all the pieces in one call with CUB's segmented form, such as cub::DeviceSegmentedReduce.",
                },
        },
    [OWNER_CURAND] =
        {
            "cuRAND",
            .modules = LIBRARY("curand"),
            .entries = "curand(Generate|Create|Destroy|Set)[A-Z]?\\w*",
            .kernels = "_Z\\d+(gen_(sequenced|quasi|mt)|generate_seed_).*",
            .advice =
                {
                    [ADVICE_ALLOCATION] =
                        "create each generator once, and keep it for the whole run.",
                    [ADVICE_DEFAULT_STREAM] =
                        "call curandSetStream on the generator before generating, with one generator for each stream.",
                    [ADVICE_MANY_CALLS] =
                        "generate many batches' numbers in one call, and hand out slices of them.",
                },
        },
    [OWNER_CUBLAS] =
        {
            "cuBLAS",
            .modules = LIBRARY("cublas|cublasLt|nvblas"),
            .entries =
                "cublas(\\w+_v2(_64)?|Lt[A-Z]\\w+|\\w+(Ex|Batched)|[SG]et(Vector|Matrix)\\w*)",
            .kernels = ".*(cublas|_xmma_gemm|nvjet_).*|(volta|turing|ampere)_\\w*gemm.*",
            .advice =
                {
                    [ADVICE_ALLOCATION] =
                        "create the handle once, and give it a workspace with cublasSetWorkspace.",
                    [ADVICE_DEFAULT_STREAM] =
                        "call cublasSetStream on the handle first, with one handle for each stream.",
                    [ADVICE_MANY_CALLS] =
                        "use a batched routine, such as cublasGemmStridedBatchedEx, or capture the calls in a CUDA graph.",
                },
        },
    [OWNER_CUFFT] =
        {
            "cuFFT",
            .modules = LIBRARY("cufft|cufftw|cufftMp"),
            .entries = "cufft(Exec[CRZD]2[CRZD]|(Make)?Plan(\\dd|Many)\\w*|Destroy|Xt[A-Z]\\w+)",
            .kernels = "_Z\\d+(regular|vector|composite_2way|prime)_fft.*",
            .advice =
                {
                    [ADVICE_ALLOCATION] =
                        "make each plan once, and reuse it for every transform of that size.",
                    [ADVICE_DEFAULT_STREAM] =
                        "call cufftSetStream on the plan first, with one plan for each stream.",
                    [ADVICE_MANY_CALLS] =
                        "do the transforms in one call, with a batch made by cufftPlanMany.",
                },
        },
    [OWNER_CUSOLVER] =
        {
            "cuSOLVER",
            .modules = LIBRARY("cusolver|cusolverMg"),
            .entries = "cusolver(Dn|Sp|Rf|Mg)[A-Z]\\w+",
            .advice =
                {
                    [ADVICE_WAIT] =
                        "give each independent problem its own host thread, handle and stream, or use a batched routine. This one waits for the GPU by design.",
                    [ADVICE_ALLOCATION] =
                        "create the handle and the workspace once, and reuse them.",
                    [ADVICE_PAGEABLE] =
                        "give each independent problem its own host thread, handle and stream, since this copy is cuSOLVER's own and cannot be pinned.",
                    [ADVICE_DEFAULT_STREAM] =
                        "call cusolverDnSetStream (or cusolverSpSetStream) on the handle first, with one handle for each stream.",
                    [ADVICE_MANY_CALLS] = "use a batched routine, such as cusolverDnSpotrfBatched.",
                },
        },
    [OWNER_CUSPARSE] =
        {
            "cuSPARSE",
            .modules = LIBRARY("cusparse|cusparseLt"),
            .entries = "cusparse(Sp[A-Z]|[SDCZX][a-z]|Create|Destroy)\\w*",
            .kernels = "_ZN8cusparse.*",
            .advice =
                {
                    [ADVICE_ALLOCATION] =
                        "create the handle, the descriptors and the buffer once, and reuse them.",
                    [ADVICE_DEFAULT_STREAM] =
                        "call cusparseSetStream on the handle first, with one handle for each stream.",
                    [ADVICE_MANY_CALLS] =
                        "multiply many vectors at once with cusparseSpMM, or capture the calls in a CUDA graph.",
                },
        },
    [OWNER_CUDNN] =
        {
            "cuDNN",
            .modules = LIBRARY("cudnn\\w*"),
            .advice[ADVICE_DEFAULT_STREAM] = "call cudnnSetStream on the handle first.",
        },
    [OWNER_NCCL] = {"NCCL", .modules = LIBRARY("nccl")},
    [OWNER_OTHER_NVIDIA] =
        {
            "an NVIDIA library",
            .modules =
                LIBRARY("npp\\w+|nvjpeg\\w*|cutensor\\w*|cufile|nvinfer\\w*|nvshmem\\w*|cudss"),
        },
    [OWNER_PYTORCH] =
        {
            "PyTorch",
            .modules =
                LIBRARY("torch(_\\w+)?|c10(_cuda)?") "|.*/torch/(lib/lib(caffe2|shm)|_C)[^/]*",
            .namespaces = "(at|c10|c10d|torch)::.*",
            .headers = ".*/include/(ATen|c10|torch)/.*",
            .advice =
                {
                    [ADVICE_WAIT] =
                        "keep the values in GPU tensors, and read them after the loop or every so many steps.",
                    [ADVICE_ALLOCATION] =
                        "keep tensor shapes steady and avoid torch.cuda.empty_cache() in the loop, so that PyTorch reuses its memory. If shapes must vary, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
                    [ADVICE_PAGEABLE] =
                        "keep the data in GPU tensors, or in host tensors made with pin_memory=True.",
                    [ADVICE_DEFAULT_STREAM] =
                        "run the independent work inside `with torch.cuda.stream(s):`, and join it with wait_stream.",
                    [ADVICE_MANY_CALLS] =
                        "use larger batches, or fuse the steps with torch.compile or torch.cuda.graph.",
                },
        },
    [OWNER_CUPY] =
        {
            "CuPy",
            .modules = ".*/(cupy|cupyx|cupy_backends)/.*\\.so",
            .advice =
                {
                    [ADVICE_WAIT] =
                        "keep the values in CuPy arrays, and read them after the loop. Calling float(), printing an array or testing it in an `if` waits for the GPU.",
                    [ADVICE_ALLOCATION] =
                        "leave CuPy's memory pool on, and avoid free_all_blocks() in the loop.",
                    [ADVICE_PAGEABLE] =
                        "allocate the host array with cupyx.empty_pinned, copy with get(out=..., blocking=False) or set(), and wait for the stream before using it.",
                    [ADVICE_DEFAULT_STREAM] =
                        "run the independent work inside `with cupy.cuda.Stream(non_blocking=True):`, or set CUPY_CUDA_PER_THREAD_DEFAULT_STREAM=1.",
                    [ADVICE_MANY_CALLS] =
                        "work on whole arrays, or fuse the steps with cupy.fuse or an ElementwiseKernel.",
                },
        },
    [OWNER_JAX] =
        {
            "JAX",
            .modules = ".*/(jaxlib|jax_plugins|jax_cuda\\w+)/.*\\.so",
            .advice =
                {
                    [ADVICE_WAIT] = "keep the values in JAX arrays, and read them after the loop.",
                    [ADVICE_ALLOCATION] =
                        "leave XLA_PYTHON_CLIENT_ALLOCATOR unset, so that JAX reuses its memory.",
                    [ADVICE_PAGEABLE] =
                        "move the data once with jax.device_put, and keep it on the device.",
                    [ADVICE_MANY_CALLS] =
                        "put the whole step under jax.jit, and the loop in jax.lax.scan.",
                },
        },
};
