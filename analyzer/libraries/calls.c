// What libraries' calls do underneath, and the remedy in each library's own words.
#include "analyzer/libraries/knowledge.h"

// A wait and a pageable copy that are one fault have one remedy.
#define READBACK(text) [ADVICE_WAIT] = (text), [ADVICE_PAGEABLE] = (text)

// The public algorithm, or one of the functions behind it where that was inlined and left no name.
#define THRUST(names) "thrust::(?:\\w+::)*?_*(" names ")(?:_n|_n_impl|_impl)?(?:::.*)?"
#define THRUST_VECTOR(members) \
    "thrust::(?:device_vector|detail::vector_base|detail::contiguous_storage)::(?:" members ")"

// par_nosync cannot help an algorithm that returns a value.
#define THRUST_RESULT(instead)                                                                                                                         \
    LIBRARY_RETURNS_VALUE,                                                                                                                             \
    {                                                                                                                                                  \
        READBACK(                                                                                                                                      \
            "use " instead                                                                                                                             \
            ", which leaves the result on the device, and read the results after the loop. Thrust must wait to return a value, whatever the policy."), \
            [ADVICE_ALLOCATION] =                                                                                                                      \
                "use " instead                                                                                                                         \
                " with temporary storage allocated once, and read the results after the loop. Thrust allocates, waits and frees in every call.",       \
            [ADVICE_DEFAULT_STREAM] =                                                                                                                  \
                "use " instead                                                                                                                         \
                " on a stream of your own, and read the results after the loop. With no policy Thrust uses the default stream, and waits for it.",     \
    }

#define EVERY_TOPIC(text)                                                               \
    {                                                                                   \
        READBACK(text), [ADVICE_ALLOCATION] = (text), [ADVICE_DEFAULT_STREAM] = (text), \
                        [ADVICE_MANY_CALLS] = (text)                                    \
    }

#define KEEP_THE_VECTOR  \
    LIBRARY_OWNS_MEMORY, \
        EVERY_TOPIC(     \
            "create the vector once, outside the loop and at its largest size, and reuse it. Making one allocates, fills it on the default stream and waits; destroying one waits for the whole GPU.")

#define THRUST_TRANSFER                                                                                                                                                                                   \
    LIBRARY_TRANSFERS,                                                                                                                                                                                    \
    {                                                                                                                                                                                                     \
        READBACK(                                                                                                                                                                                         \
            "copy with cudaMemcpyAsync between pinned memory and thrust::raw_pointer_cast(v.data()), and wait for the stream before using the data. Thrust waits after every copy to or from the host."), \
            [ADVICE_DEFAULT_STREAM] =                                                                                                                                                                     \
                "copy with cudaMemcpyAsync on a stream of your own, from or to pinned memory, and wait for that stream before using the data.",                                                           \
            [ADVICE_MANY_CALLS] = "copy the whole range in one call.",                                                                                                                                    \
    }

#define KEEP_THE(thing)         \
    LIBRARY_OWNS_MEMORY,        \
        EVERY_TOPIC(            \
            "create the " thing \
            " once, outside the loop, and reuse it. Creating and destroying one allocates memory and waits for the GPU.")

#define TORCH_METHOD(names) "torch::autograd::THPVariable_(" names ")"
#define TORCH_OPERATOR(names) "at::_ops::(" names ")::(?:call|redispatch)"
#define TORCH_TRANSFER                                                                                                                                                              \
    LIBRARY_TRANSFERS,                                                                                                                                                              \
    {                                                                                                                                                                               \
        READBACK(                                                                                                                                                                   \
            "keep the host tensor in pinned memory (pin_memory=True, also in the DataLoader) and pass non_blocking=True. After a download, wait for the stream before reading it.") \
    }
#define TORCH_SHAPE                                                                                                                                               \
    LIBRARY_RETURNS_VALUE,                                                                                                                                        \
    {                                                                                                                                                             \
        READBACK(                                                                                                                                                 \
            "keep the shape fixed, with torch.where or by multiplying with the mask. The size of this result depends on the data, so the host must wait for it.") \
    }

#define CUPY_METHOD(names) "__pyx_\\w+?ndarray(?:_base)?_\\d*(" names ")"

const struct library_call library_calls[] = {
    {OWNER_THRUST,
     "thrust::(?:device_reference|reference|device_ptr|pointer)::.*|" THRUST_VECTOR(
         "operator\\[\\]|front|back"),
     "thrust::device_vector::operator[]", LIBRARY_RETURNS_VALUE | LIBRARY_TRANSFERS,
     EVERY_TOPIC(
         "copy the whole vector to or from a thrust::host_vector once, and index that. Each element accessed from the host is a copy and a wait of its own.")},
    {OWNER_THRUST, THRUST_VECTOR("push_back"), "thrust::device_vector::push_back",
     LIBRARY_OWNS_MEMORY,
     EVERY_TOPIC(
         "collect the elements in a thrust::host_vector, and assign it to the device vector once.")},
    {OWNER_THRUST, THRUST_VECTOR("~\\w+|deallocate"), "thrust::device_vector::~device_vector",
     KEEP_THE_VECTOR},
    {OWNER_THRUST, "thrust::host_vector::(?:host_vector|operator=|assign)", NULL, THRUST_TRANSFER},
    {OWNER_THRUST, THRUST_VECTOR("(operator=|assign)"), "thrust::device_vector::\\1",
     THRUST_TRANSFER},
    {OWNER_THRUST, THRUST_VECTOR("(resize|reserve|insert|shrink_to_fit)"),
     "thrust::device_vector::\\1", KEEP_THE_VECTOR},
    {OWNER_THRUST, THRUST_VECTOR("device_vector|vector_base|\\w+_init|allocate\\w*"),
     "thrust::device_vector::device_vector", KEEP_THE_VECTOR, .kernels = ".*uninitialized_fill.*"},
    {OWNER_THRUST, "thrust::(?:device_)?(?:malloc|free|new|delete)", NULL, KEEP_THE("buffer")},
    {OWNER_THRUST, THRUST("reduce_by_key"), "thrust::\\1",
     THRUST_RESULT("cub::DeviceReduce::ReduceByKey"), .kernels = ".*ReduceByKey.*"},
    {OWNER_THRUST, THRUST("(?:min|max|minmax)_element|extrema"), "thrust::\\1",
     THRUST_RESULT("cub::DeviceReduce::ArgMin or ArgMax")},
    {OWNER_THRUST,
     THRUST(
         "reduce|transform_reduce|inner_product|count|count_if|find|find_if|find_if_not|mismatch|equal|all_of|any_of|none_of|is_sorted|is_sorted_until|is_partitioned|partition_point|unique_count"),
     "thrust::\\1", THRUST_RESULT("cub::DeviceReduce"), .kernels = ".*DeviceReduce.*"},
    {OWNER_THRUST,
     THRUST(
         "copy_if|remove|remove_if|remove_copy|remove_copy_if|unique|unique_copy|unique_by_key|unique_by_key_copy"),
     "thrust::\\1", THRUST_RESULT("cub::DeviceSelect"), .kernels = ".*DeviceSelect.*"},
    {OWNER_THRUST, THRUST("(?:stable_)?partition(?:_copy)?"), "thrust::\\1",
     THRUST_RESULT("cub::DevicePartition")},
    {OWNER_THRUST,
     THRUST("set_(?:union|intersection|difference|symmetric_difference|operations)(?:_by_key)?"),
     "thrust::\\1",
     LIBRARY_RETURNS_VALUE,
     {READBACK(
         "call it from one host thread for each stream. Thrust must wait to return the size of the result, whatever the policy.")}},
    {OWNER_THRUST, THRUST("(?:stable_)?sort(?:_by_key)?"), "thrust::\\1",
     .kernels = ".*Device(Radix|Merge)Sort.*"},
    {OWNER_THRUST, THRUST("(?:transform_)?(?:in|ex)clusive_scan(?:_by_key)?"), "thrust::\\1",
     .kernels = ".*DeviceScan.*"},
    {OWNER_THRUST, THRUST("copy|uninitialized_copy"), "thrust::\\1", THRUST_TRANSFER},
    {OWNER_THRUST,
     THRUST("for_each|transform|fill|generate|sequence|tabulate|gather|scatter|merge"),
     "thrust::\\1"},
    {OWNER_THRUST, "thrust::\\w+"},

    {OWNER_CUB,
     "cub::DeviceSegmentedSort::\\w+",
     NULL,
     0,
     {READBACK(
         "use cub::DeviceSegmentedRadixSort, which does not wait. This sort reads the sizes of its segments back to the host.")}},
    {OWNER_CUB,
     "cub::CachingDeviceAllocator::\\w+",
     NULL,
     LIBRARY_OWNS_MEMORY,
     {[ADVICE_ALLOCATION] =
          "raise the allocator's max_bin and max_cached_bytes, so that it keeps blocks of this size."}},
    {OWNER_CUB, "cub::Device\\w+::\\w+"},

    {OWNER_CURAND,
     "curandGenerate\\w*",
     NULL,
     LIBRARY_RESEEDS,
     {READBACK(
          "seed each generator once, before the loop, and let it run on. Setting the seed, offset or ordering makes the next call rebuild the generator's state, and wait for the GPU."),
      [ADVICE_ALLOCATION] =
          "create and seed each generator once, before the loop, and let it run on. The first call after that builds the generator's state."}},
    {OWNER_CURAND, "curand(?:Create|Destroy)\\w+", NULL, KEEP_THE("generator")},

    {OWNER_CUBLAS,
     "(cublas(?:[SDCZ][cz]?(?:dot[uc]?|nrm2|asum)|I[sdcz]am(?:ax|in)|(?:Dotc?|Nrm2|Asum|Iamax|Iamin)Ex))(?:_v2)?(?:_64)?",
     "\\1",
     LIBRARY_RETURNS_VALUE,
     {READBACK(
         "call cublasSetPointerMode with CUBLAS_POINTER_MODE_DEVICE, pass a device pointer for the result, and read the results after the loop.")}},
    {OWNER_CUBLAS,
     "cublas[SG]et(?:Vector|Matrix)(?:Async)?(?:_64)?",
     NULL,
     LIBRARY_TRANSFERS,
     {READBACK(
          "use the call's Async form with host memory from cudaMallocHost, and wait for the stream before using the data."),
      [ADVICE_DEFAULT_STREAM] =
          "use the call's Async form on a stream of your own, with host memory from cudaMallocHost."}},
    {OWNER_CUBLAS, "(cublas(?:Lt)?(?:Create|Destroy))(?:_v2)?", "\\1", KEEP_THE("handle")},
    {OWNER_CUBLAS, "(cublas[A-Z]\\w+?)(?:_v2)?(?:_64)?", "\\1"},

    {OWNER_CUFFT, "cufft(?:Xt)?(?:(?:Make)?Plan\\w+|Create|Destroy)", NULL, KEEP_THE("plan")},

    {OWNER_CUSOLVER, "cusolver\\w\\w(?:Create|Destroy)", NULL, KEEP_THE("handle")},
    {OWNER_CUSOLVER, "cusolver[A-Z]\\w+", NULL, LIBRARY_RETURNS_VALUE},

    {OWNER_CUSPARSE, "cusparse(?:Create|Destroy)", NULL, KEEP_THE("handle")},
    {OWNER_CUSPARSE,
     "cusparse(?:SpVV|\\w+[Nn]nz\\w*)",
     NULL,
     LIBRARY_RETURNS_VALUE,
     {READBACK(
         "call cusparseSetPointerMode with CUSPARSE_POINTER_MODE_DEVICE, and pass a device pointer for the result.")}},
    {OWNER_CUSPARSE,
     "cusparse\\w+_(?:analysis|workEstimation|compute|preprocess)",
     NULL,
     LIBRARY_RETURNS_VALUE,
     {READBACK(
         "analyse the matrix once, and reuse the descriptor while its pattern stays the same.")}},

    {OWNER_PYTORCH, TORCH_METHOD("item|tolist"), "Tensor.\\1", LIBRARY_RETURNS_VALUE},
    {OWNER_PYTORCH,
     TORCH_METHOD("is_nonzero|bool_scalar"),
     "bool(Tensor)",
     LIBRARY_RETURNS_VALUE,
     {READBACK(
         "choose on the GPU with torch.where, or test only every so many steps. A tensor in an `if` waits for the GPU.")}},
    {OWNER_PYTORCH,
     TORCH_METHOD("float_scalar|integral_scalar|index_scalar") "|" TORCH_OPERATOR(
         "item|_local_scalar_dense") "|at::Tensor::item|at::native::(?:item|_local_scalar_dense\\w*)",
     "Tensor.item", LIBRARY_RETURNS_VALUE},
    {OWNER_PYTORCH, TORCH_METHOD("to|cpu|cuda|copy_"), "Tensor.\\1", TORCH_TRANSFER},
    {OWNER_PYTORCH, TORCH_METHOD("tensor|as_tensor"), "torch.\\1", TORCH_TRANSFER},
    {OWNER_PYTORCH, TORCH_OPERATOR("to_\\w+|_to_copy"), "Tensor.to", TORCH_TRANSFER},
    {OWNER_PYTORCH, TORCH_OPERATOR("copy_"), "Tensor.copy_", TORCH_TRANSFER},
    {OWNER_PYTORCH,
     TORCH_METHOD("nonzero|masked_select|_?unique\\w*") "|" TORCH_OPERATOR(
         "nonzero|masked_select|_?unique\\w*"),
     "torch.\\1\\2", TORCH_SHAPE},
    {OWNER_PYTORCH, "torch::autograd::THPVariable_([gs]etitem)", "Tensor.__\\1__", TORCH_SHAPE},
    {OWNER_PYTORCH,
     "THCPModule_cudaSynchronize|c10::cuda::device_synchronize|torch::cuda::synchronize",
     "torch.cuda.synchronize",
     LIBRARY_IS_WAIT,
     {[ADVICE_WAIT] =
          "remove torch.cuda.synchronize() from the loop, and time with torch.cuda.Event. PyTorch waits by itself where a value is read."}},
    {OWNER_PYTORCH,
     "THCP(Stream|Event)_(synchronize|query)",
     "torch.cuda.\\1.\\2",
     LIBRARY_IS_WAIT,
     {[ADVICE_WAIT] =
          "order the streams on the GPU with wait_stream or wait_event, and wait on the host only before it reads a result."}},
    {OWNER_PYTORCH, "THCPModule_emptyCache", "torch.cuda.empty_cache", LIBRARY_OWNS_MEMORY,
     EVERY_TOPIC(
         "remove torch.cuda.empty_cache() from the loop. It waits for the GPU, and the memory must then be allocated again.")},
    {OWNER_PYTORCH, "at::cuda::CUDAGraph::replay", "torch.cuda.CUDAGraph.replay"},
    {OWNER_PYTORCH,
     "THPEngine_run_backward|torch::autograd::Engine::(?:evaluate_function|thread_main)",
     "Tensor.backward"},
    {OWNER_PYTORCH, TORCH_METHOD("\\w+") "|" TORCH_OPERATOR("\\w+"), "torch.\\1\\2"},

    {OWNER_CUPY, CUPY_METHOD("item|tolist|__(?:float|int|bool|nonzero|repr|str)__"),
     "cupy.ndarray.\\1", LIBRARY_RETURNS_VALUE},
    {OWNER_CUPY, CUPY_METHOD("get|set"), "cupy.ndarray.\\1", LIBRARY_TRANSFERS},
    {OWNER_CUPY, "__pyx_\\w+?(Stream|Event|Device)_\\d*synchronize", "cupy.cuda.\\1.synchronize",
     LIBRARY_IS_WAIT},
    {OWNER_CUPY, "__pyx_\\w+?4core_\\d*_?array(?:_default)?", "cupy.asarray", LIBRARY_TRANSFERS},
    {OWNER_CUPY, NULL, "cupy.ndarray.get or set", LIBRARY_TRANSFERS, .role = ROLE_COPY},
    {OWNER_CUPY, NULL, "cupy.cuda.Device.synchronize", LIBRARY_IS_WAIT, .role = ROLE_DEVICE_SYNC},

    {OWNER_JAX, ".*::BlockUntilReady", "jax.Array.block_until_ready", LIBRARY_IS_WAIT},
    {OWNER_JAX, ".*::(?:ToLiteral\\w*|AsNumPyArray|CopyRawToHost\\w*)", "jax.device_get",
     LIBRARY_RETURNS_VALUE},
    {OWNER_JAX, ".*::(?:BufferFromHostBuffer\\w*|(?:Batched)?DevicePut\\w*)", "jax.device_put",
     LIBRARY_TRANSFERS},
    {OWNER_JAX, ".*::(?:PjitFunction::Call|GpuExecutable::Execute\\w*)", "jax.jit"},
};

const size_t library_call_count = G_N_ELEMENTS(library_calls);
