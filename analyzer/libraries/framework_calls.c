// The operations of Python frameworks, told from the native functions that carry them out.
#include "analyzer/libraries/knowledge.h"

static const struct behaviour value = {
    .traits = LIBRARY_RETURNS_VALUE,
    .advice.readback = "keep the values on the GPU, adding them up or collecting them there, and "
                       "read them after the loop or every so many steps.",
};

static const struct behaviour transfer = {
    .traits = LIBRARY_TRANSFERS,
};

static const struct behaviour waiting = {
    .traits = LIBRARY_IS_WAIT,
    .advice.wait = "remove the wait from the loop, or wait only every so many steps. The "
                   "framework waits by itself where a value is read.",
};

static const struct behaviour torch_test = {
    .traits = LIBRARY_RETURNS_VALUE,
    .advice.readback = "choose on the GPU with torch.where, or test only every so many steps. A "
                       "tensor in an `if` waits for the GPU.",
};

static const struct behaviour torch_transfer = {
    .traits = LIBRARY_TRANSFERS,
    .advice.readback = "keep the host tensor in pinned memory (pin_memory=True, also in the "
                       "DataLoader) and pass non_blocking=True. After a download, wait for the "
                       "stream before reading it.",
};

static const struct behaviour torch_creation = {
    .traits = LIBRARY_TRANSFERS,
    .advice.readback = "make the tensor once, outside the loop, or on the GPU with torch.full or "
                       "torch.arange. Making it from host data copies and waits.",
};

static const struct behaviour torch_shape = {
    .traits = LIBRARY_RETURNS_VALUE,
    .advice.readback = "keep the shape fixed, with torch.where or by multiplying with the mask. "
                       "The size of this result depends on the data, so the host must wait for "
                       "it.",
};

static const struct behaviour torch_indexing = {
    .traits = LIBRARY_RETURNS_VALUE,
    .advice.readback = "index with slices, or with integer tensors that are on the GPU already. A "
                       "boolean mask, a list or a Python value makes the host wait.",
};

static const struct behaviour torch_stream_wait = {
    .traits = LIBRARY_IS_WAIT,
    .advice.wait = "order the streams on the GPU with wait_stream or wait_event, and wait on the "
                   "host only before it reads a result.",
};

static const struct behaviour torch_empty_cache = {
    .traits = LIBRARY_OWNS_MEMORY,
    .advice.always = "remove torch.cuda.empty_cache() from the loop. It waits for the GPU, and "
                     "the memory must then be allocated again.",
};

static const struct behaviour cupy_copy = {
    .traits = LIBRARY_TRANSFERS | LIBRARY_RETURNS_VALUE,
    .advice.wait = "keep the data in CuPy arrays until after the loop, or use get(out=..., "
                   "blocking=False) with an array from cupyx.empty_pinned and wait for the stream "
                   "before reading it.",
};

#define BINDING(names) "(?:torch::autograd::)?THPVariable_(" names ")"
#define OPERATOR(names) "at::_ops::(" names ")::(?:call|redispatch)"
#define NDARRAY(names) "__pyx_\\w+?ndarray(?:_base)?_\\d*(" names ")"

// clang-format off
const struct library_call framework_calls[] = {
    {OWNER_PYTORCH, BINDING("item|tolist"), "Tensor.\\1", &value},
    {OWNER_PYTORCH, BINDING("is_nonzero|bool_scalar") "|" OPERATOR("is_nonzero"), "bool(Tensor)",
     &torch_test},
    {OWNER_PYTORCH, BINDING("(?:float|integral|index)_scalar") "|at::Tensor::item|"
                    OPERATOR("item|_local_scalar_dense"), "Tensor.item", &value},
    {OWNER_PYTORCH, BINDING("to|cpu|cuda|copy_"), "Tensor.\\1", &torch_transfer},
    {OWNER_PYTORCH, OPERATOR("to_\\w+|_to_copy"), "Tensor.to", &torch_transfer},
    {OWNER_PYTORCH, OPERATOR("copy_"), "Tensor.copy_", &torch_transfer},
    {OWNER_PYTORCH, BINDING("tensor|as_tensor"), "torch.\\1", &torch_creation},
    {OWNER_PYTORCH, BINDING("nonzero|masked_select") "|" OPERATOR("nonzero|masked_select"),
     "torch.\\1\\2", &torch_shape},
    {OWNER_PYTORCH, BINDING("_?unique\\w*") "|" OPERATOR("_?unique\\w*"), "torch.unique",
     &torch_shape},
    {OWNER_PYTORCH, "(?:torch::autograd::)?THPVariable_([gs]etitem)", "Tensor.__\\1__",
     &torch_indexing},
    {OWNER_PYTORCH, "THCPModule_cudaSynchronize|c10::cuda::device_synchronize"
                    "|torch::cuda::synchronize", "torch.cuda.synchronize", &waiting,
     .role = ROLE_DEVICE_SYNC},
    {OWNER_PYTORCH, "THCP(Stream|Event)_(synchronize|query)", "torch.cuda.\\1.\\2",
     &torch_stream_wait},
    {OWNER_PYTORCH, "THCPModule_emptyCache", "torch.cuda.empty_cache", &torch_empty_cache},
    {OWNER_PYTORCH, "at::cuda::CUDAGraph::replay", "torch.cuda.CUDAGraph.replay"},
    {OWNER_PYTORCH, "THPEngine_run_backward|torch::autograd::Engine::\\w+", "Tensor.backward"},
    {OWNER_PYTORCH, BINDING("\\w+") "|" OPERATOR("\\w+"), "torch.\\1\\2"},

    {OWNER_CUPY, NDARRAY("item|tolist|__(?:float|int|bool|nonzero|repr|str)__"),
     "cupy.ndarray.\\1", &value},
    {OWNER_CUPY, NDARRAY("get|set"), "cupy.ndarray.\\1", &cupy_copy},
    {OWNER_CUPY, "__pyx_\\w+?(Stream|Event|Device)_\\d*synchronize", "cupy.cuda.\\1.synchronize",
     &waiting},
    {OWNER_CUPY, "__pyx_\\w+?4core_\\d*_?array(?:_default)?", "cupy.asarray", &transfer},
    {OWNER_CUPY, NULL, "cupy.ndarray.get or set", &cupy_copy, .role = ROLE_COPY},
    {OWNER_CUPY, NULL, "cupy.cuda.Device.synchronize", &waiting, .role = ROLE_DEVICE_SYNC},
    {OWNER_CUPY, NDARRAY("[a-z_]+"), "cupy.ndarray.\\1"},

    {OWNER_JAX, ".*::BlockUntilReady", "jax.Array.block_until_ready", &waiting},
    {OWNER_JAX, ".*::(?:ToLiteral\\w*|AsNumPyArray|CopyRawToHost\\w*)", "jax.device_get", &value},
    {OWNER_JAX, ".*::(?:BufferFromHostBuffer\\w*|(?:Batched)?DevicePut\\w*)", "jax.device_put",
     &transfer},
    {OWNER_JAX, ".*::(?:PjitFunction::Call|GpuExecutable::Execute\\w*)", "jax.jit"},
    {0},
};
// clang-format on
