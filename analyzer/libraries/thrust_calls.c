// What Thrust's and CUB's calls do underneath, and the remedy in their own words.
#include "analyzer/libraries/knowledge.h"

static const struct behaviour element_access = {
    .traits = LIBRARY_RETURNS_VALUE | LIBRARY_TRANSFERS,
    .advice.always = "copy the whole vector to or from a thrust::host_vector once, and index "
                     "that. Each element accessed from the host is a copy and a wait of its own.",
};

static const struct behaviour appending = {
    .traits = LIBRARY_OWNS_MEMORY,
    .advice.always = "collect the elements in a thrust::host_vector, and assign it to the device "
                     "vector once.",
};

static const struct behaviour keep_vector = {
    .traits = LIBRARY_OWNS_MEMORY,
    .advice.always = "create the vector once, outside the loop and at its largest size, and reuse "
                     "it. Making one allocates, fills and waits on the default stream; destroying "
                     "one waits for the whole GPU.",
};

#define COPY_WITHOUT_WAITING                                                                     \
    "copy with thrust::copy(thrust::cuda::par_nosync.on(stream), ...), and wait for the stream " \
    "before the host uses the results."

static const struct behaviour copy_on_device = {
    .advice.wait = COPY_WITHOUT_WAITING,
    .advice.default_stream = COPY_WITHOUT_WAITING,
};

static const struct behaviour transfer = {
    .unless_within = "thrust::.*device_to_device.*",
    .otherwise = &copy_on_device,
    .traits = LIBRARY_TRANSFERS,
    .advice.always = "copy with cudaMemcpyAsync on a stream of your own, between "
                     "thrust::raw_pointer_cast(v.data()) and pinned memory, and wait for that "
                     "stream before using the data. Thrust waits after each copy.",
    .advice.many_calls = "copy the whole range in one call.",
    .advice.allocation = "create both vectors once, outside the loop and at their largest size, "
                         "and reuse them.",
};

// What is left of an element access, a returned value or a whole copy, in code without lines.
static const struct behaviour hidden_copy = {
    .traits = LIBRARY_RETURNS_VALUE | LIBRARY_TRANSFERS,
    .advice.always = "keep the values on the device (CUB's algorithms leave their results there), "
                     "and copy them in one piece after the loop. Thrust copies and waits for each "
                     "element that the host touches and each value that it returns.",
};

// par_nosync cannot help an algorithm that returns a value.
#define RETURNS_VALUE(instead)                                                               \
    {                                                                                        \
        .traits = LIBRARY_RETURNS_VALUE,                                                     \
        .advice.always = "use " instead " on a stream of your own, with temporary storage "  \
                         "allocated once, and read the results after the loop. Thrust must " \
                         "wait to return a value, whatever the policy."                      \
    }

static const struct behaviour reduction = RETURNS_VALUE("cub::DeviceReduce");
static const struct behaviour keyed_reduction = RETURNS_VALUE("cub::DeviceReduce::ReduceByKey");
static const struct behaviour extremum = RETURNS_VALUE("cub::DeviceReduce::ArgMin or ArgMax");
static const struct behaviour selection = RETURNS_VALUE("cub::DeviceSelect");
static const struct behaviour partition = RETURNS_VALUE("cub::DevicePartition");

static const struct behaviour set_operation = {
    .traits = LIBRARY_RETURNS_VALUE,
    .advice.readback = "call it from one host thread for each stream. Thrust must wait to return "
                       "the size of the result, whatever the policy.",
    .advice.default_stream = "pass thrust::cuda::par.on(stream) as the first argument, from one "
                             "host thread for each stream.",
    .advice.allocation = "give the policy an allocator that keeps its memory, as in "
                         "thrust::cuda::par(pool).on(stream).",
};

static const struct behaviour segmented_sort = {
    .advice.readback = "use cub::DeviceSegmentedRadixSort, which does not wait. This sort reads "
                       "the sizes of its segments back to the host.",
};

static const struct behaviour caching_allocator = {
    .traits = LIBRARY_OWNS_MEMORY,
    .advice.always = "raise the allocator's max_bin and max_cached_bytes, so that it keeps blocks "
                     "of this size.",
};

// The public algorithm, or one of the functions behind it where that was inlined and left no name.
#define ALGORITHM(names) "thrust::(?:\\w+::)*?_*(" names ")(?:_n|_n_impl|_impl)?(?:::.*)?"
#define VECTOR(members) \
    "thrust::(?:device_vector|detail::vector_base|detail::contiguous_storage)::(" members ")"

// clang-format off
const struct library_call thrust_calls[] = {
    {OWNER_THRUST, "thrust::(?:device_reference|reference)::.*|" VECTOR("front|back"),
     "thrust::device_vector::operator[]", &element_access},
    {OWNER_THRUST, VECTOR("push_back"), "thrust::device_vector::push_back", &appending},
    {OWNER_THRUST, VECTOR("~\\w+|deallocate"), "thrust::device_vector::~device_vector",
     &keep_vector},
    {OWNER_THRUST, "thrust::host_vector::(?:host_vector|operator=|assign)", NULL, &transfer},
    {OWNER_THRUST, VECTOR("operator=|assign"), "thrust::device_vector::\\1", &transfer},
    {OWNER_THRUST, VECTOR("resize|reserve|insert|shrink_to_fit"), "thrust::device_vector::\\1",
     &keep_vector},
    {OWNER_THRUST, VECTOR("append"), "thrust::device_vector::resize", &keep_vector},
    {OWNER_THRUST, VECTOR("device_vector|vector_base|\\w+_init|allocate\\w*")
                   "|thrust::detail::.*(?:initialize|construct)_range",
     "thrust::device_vector::device_vector", &keep_vector, .kernels = ".*uninitialized_fill.*"},
    {OWNER_THRUST, "thrust::(?:device_)?(?:malloc|free|new|delete)", NULL, &keep_vector},

    {OWNER_THRUST, ALGORITHM("reduce_by_key"), "thrust::\\1", &keyed_reduction,
     .kernels = ".*ReduceByKey.*"},
    {OWNER_THRUST, ALGORITHM("(?:min|max|minmax)_element|extrema"), "thrust::\\1", &extremum},
    {OWNER_THRUST, ALGORITHM("reduce|transform_reduce|inner_product|count|count_if|unique_count"
                             "|find|find_if|find_if_not|mismatch|equal|all_of|any_of|none_of"
                             "|is_sorted|is_sorted_until|is_partitioned|partition_point"),
     "thrust::\\1", &reduction, .kernels = ".*(DeviceReduce|ReduceAgent).*"},
    {OWNER_THRUST, ALGORITHM("copy_if|remove(?:_copy)?(?:_if)?|unique(?:_by_key)?(?:_copy)?"),
     "thrust::\\1", &selection, .kernels = ".*(DeviceSelect|DeviceCompactInit).*"},
    {OWNER_THRUST, ALGORITHM("(?:stable_)?partition(?:_copy)?"), "thrust::\\1", &partition},
    {OWNER_THRUST, ALGORITHM("set_(?:union|intersection|(?:symmetric_)?difference|operations)"
                             "(?:_by_key)?"), "thrust::\\1", &set_operation},
    {OWNER_THRUST, ALGORITHM("copy|uninitialized_copy"), "thrust::\\1", &transfer},
    {OWNER_THRUST, ALGORITHM("(?:stable_)?sort(?:_by_key)?|merge|for_each|transform|fill|generate"
                             "|(?:transform_)?(?:in|ex)clusive_scan(?:_by_key)?"), "thrust::\\1"},
    {OWNER_THRUST, "thrust::(?:\\w+::)*(?:trivial_(?:device_)?copy\\w*|get_value|assign_value)",
     "Thrust's own copy", &hidden_copy},
    {OWNER_THRUST, "thrust::\\w+"},

    {OWNER_CUB, "cub::DeviceSegmentedSort::\\w+", NULL, &segmented_sort},
    {OWNER_CUB, "cub::CachingDeviceAllocator::\\w+", NULL, &caching_allocator},
    {OWNER_CUB, "cub::Device\\w+::\\w+"},
    {0},
};
// clang-format on
