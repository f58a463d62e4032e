#include "analyzer/libraries/host_code.h"

#include "analyzer/libraries/knowledge.h"

#define USE_WORKERS \
    "give the DataLoader workers, so that the next batches are made while the GPU works: num_workers=4 or more, with persistent_workers=True and pin_memory=True. From Python 3.14, the script then needs its `if __name__ == \"__main__\"`. Random transforms draw other numbers, so results that use them stay only statistically the same."

// The first row that matches counts.
// clang-format off
static const struct known_host_work known[] = {
    {"importing modules", .paths = "<frozen importlib\\..*", .is_set_up = true},
    {"compiling", .is_set_up = true,
     .in_next_run = "CuPy, Triton and torch.compile keep what they compile on disk, so the next run skips most of it; JAX and Numba do so only if asked.",
     .paths = ".*/(torch/_(dynamo/convert_frame|inductor/(compile_fx|async_compile|runtime/triton_heuristics))"
              "|jax/_src/(compiler|interpreters/(mlir|partial_eval))|cupy/cuda/compiler"
              "|numba/(core|cuda)/compiler|triton/compiler/compiler)\\.py|.*/lib(nvrtc|nvJitLink|nvidia-ptxjit).*"},
    {"loading a library", .functions = "_*dl(m?open|_open|_map_object|_relocate_object).*", .is_set_up = true},
    {"a DataLoader's workers", .functions = "_MultiProcessingDataLoaderIter\\..*|_try_get_data", .is_around = true,
     .fix = "the DataLoader's workers do not keep up. Give it more num_workers, if there are cores for them, with persistent_workers=True; or make the dataset's __getitem__ quicker, such as by decoding once.",
     .assumes = "the machine has cores to spare, and an IterableDataset splits itself among the workers."},
    {"the DataLoader", .functions = "_MapDatasetFetcher\\..*", .is_around = true, .is_safe = true,
     .fix = USE_WORKERS, .assumes = "the dataset keeps no state between items, and the machine has cores to spare."},
    {"the DataLoader", .paths = ".*/torch/utils/data/.*", .is_around = true, .fix = USE_WORKERS,
     .assumes = "the dataset makes no CUDA call and keeps no state between items, and an IterableDataset splits itself among the workers."},
    {"random numbers",
     .functions = "_*(rand(om)?(_r)?|[delmnj]rand48(_r|_iterate)?)"
                  "|std::(mersenne_twister_engine|linear_congruential_engine|generate_canonical|\\w+_distribution)\\b.*",
     .paths = ".*/python[\\d.]+/random\\.py",
     .fix = "draw the numbers on the GPU, with cuRAND or the framework's own generator, into the device buffer. They are then other numbers from the same distribution, so the results stay only statistically the same.",
     .assumes = "the host itself does not need the numbers, nor this very sequence."},
    {"sorting", .functions = "_*qsort(_r)?|msort_with_tmp.*|std::_*(\\w+_)?sort\\b.*|std::__introsort_loop.*",
     .fix = "sort on the GPU with thrust::sort, or thrust::stable_sort where equal items must keep their order, and download only what the host needs.",
     .assumes = "the comparison can run on the GPU."},
    {"Thrust on the host", .functions = "thrust::(.*::)?system::.*",
     .fix = "this call is given host memory, so Thrust runs it on one core. Give it a thrust::device_vector, and download only what the host needs; sums of floating-point numbers may then round differently.",
     .assumes = "its functors can run on the GPU."},
    {"MPI", .functions = "P?MPI_\\w+", .paths = ".*/lib(mpi|mpich|open-pal)\\.so.*",
     .fix = "give the GPU work that does not need the message first: start the exchange with MPI_Isend and MPI_Irecv, launch that work, and then wait. If the ranks wait for one that is slower, look at that rank's report.",
     .assumes = "some of the GPU's work does not depend on the exchange."},
    {"file input or output",
     .functions = "_*(libc_)?(p?read|p?write)(64)?|_*(IO_)?f(read|write|gets|printf)(_chk)?|_*(isoc\\d+_)?v?fscanf(_internal)?"
                  "|_IO_(new_)?file_\\w+|std::(basic_filebuf|__basic_file|(basic_)?[io]stream|__ostream_insert)\\b.*",
     .paths = ".*/(numpy/lib/(_?npyio\\w*|format)|torch/serialization|PIL/(Image|ImageFile)|pandas/io/.*)\\.py",
     .fix = "read or write on another thread, one step ahead or behind, through two buffers used in turn; or keep the data in memory, if it is read more than once.",
     .assumes = "the file itself can keep up with the GPU."},
};
// clang-format on

static bool matches(const struct known_host_work *work, const struct frame *frame)
{
    return (work->functions && pattern_matches(work->functions, frame->function)) ||
           (work->paths && (pattern_matches(work->paths, frame->file) ||
                            pattern_matches(work->paths, frame->module)));
}

const struct known_host_work *host_code_recognise(const struct origin *origin, bool waits_for_file)
{
    const struct known_host_work *last = known + G_N_ELEMENTS(known) - 1;
    for (const struct known_host_work *work = known; work <= last; work++) {
        size_t end =
            work->is_around ? origin->stack.depth : origin->site_depth + origin->on_library_thread;
        for (size_t i = 0; i < MIN(end, origin->stack.depth); i++)
            if (matches(work, origin->stack.frames[i]))
                return work;
    }
    return waits_for_file ? last : NULL;
}

bool host_code_is_cuda(const struct origin *origin)
{
    for (size_t i = 0; i <= origin->site_depth && i < origin->stack.depth; i++)
        if (pattern_matches(owners[OWNER_DRIVER].modules, origin->stack.frames[i]->module))
            return true;
    return origin->through_runtime;
}
