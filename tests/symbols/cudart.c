// Plays the runtime for the programs in this folder, and records the stack of each call in
// ./trace.cct. It runs no GPU work.
#include <driver_types.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "trace/calls.h"
#include "trace/writer.h"

static struct trace_file file;
static struct trace_writer writer = {.file = &file};
static uint32_t calls; // each has a stack and a generation of modules of its own

static void write_fact(const char *key, const char *value)
{
    char text[2 * PATH_MAX];
    snprintf(text, sizeof text, "%s=%s", key, value);
    struct trace_fact fact = {0};
    trace_write_text(&writer, TRACE_FACT, &fact, sizeof fact, text);
}

__attribute__((constructor)) static void start(void)
{
    char directory[PATH_MAX / 2], path[PATH_MAX], host[HOST_NAME_MAX + 1];
    struct timespec now;
    if (!getcwd(directory, sizeof directory) || gethostname(host, sizeof host) ||
        clock_gettime(CLOCK_REALTIME, &now))
        abort();
    snprintf(path, sizeof path, "%s/trace.cct", directory);
    struct trace_header header = {.pid = (uint32_t)getpid(),
                                  .start_unix_ns =
                                      (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec};
    if (trace_file_create(&file, path, &header, UINT32_MAX))
        abort();
    write_fact(TRACE_FACT_DIRECTORY, directory);
    write_fact(TRACE_FACT_HOST, host);
}

__attribute__((destructor)) static void finish(void)
{
    trace_file_close(&file, 1);
}

static void copy_build_id(struct trace_module *module, const char *notes, size_t size)
{
    for (const char *next = notes; next < notes + size;) {
        const ElfW(Nhdr) *note = (const void *)next;
        const char *content = (const char *)(note + 1) + (note->n_namesz + 3) / 4 * 4;
        if (note->n_type == NT_GNU_BUILD_ID) {
            module->build_id_size = (uint8_t)note->n_descsz;
            memcpy(module->build_id, content, note->n_descsz);
        }
        next = content + (note->n_descsz + 3) / 4 * 4;
    }
}

static int write_module(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size, (void)data;
    struct trace_module module = {
        .generation = calls, .bias = info->dlpi_addr, .start = UINT64_MAX};
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uint64_t address = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_NOTE)
            copy_build_id(&module, (const char *)address, segment->p_memsz);
        if (segment->p_type == PT_LOAD) {
            module.start = address < module.start ? address : module.start;
            module.end = address + segment->p_memsz;
        }
    }
    char path[PATH_MAX];
    if (realpath(*info->dlpi_name ? info->dlpi_name : "/proc/self/exe", path))
        trace_write_text(&writer, TRACE_MODULE, &module, sizeof module, path);
    return 0;
}

static int record(enum call_id id)
{
    calls++;
    dl_iterate_phdr(write_module, NULL);
    void *addresses[TRACE_MAX_FRAMES];
    uint32_t depth = (uint32_t)backtrace(addresses, TRACE_MAX_FRAMES);
    size_t size = sizeof(struct trace_stack) + depth * sizeof *addresses;
    struct trace_stack *stack = trace_writer_reserve(&writer, size);
    *stack = (struct trace_stack){.id = calls, .generation = calls, .depth = depth};
    memcpy(stack->return_addresses, addresses, depth * sizeof *addresses);
    trace_writer_commit(&writer, TRACE_STACK, size);
    struct trace_call call = {.call = id, .stack = calls};
    trace_write(&writer, TRACE_CALL, &call, sizeof call);
    return 0;
}

// Arguments that are not used are left out.
#define ENTRY(name, result) \
    int name(void);         \
    int name(void)          \
    {                       \
        return result;      \
    }

ENTRY(cudaDeviceSynchronize, record(CALL_cudaDeviceSynchronize))
ENTRY(cudaStreamSynchronize, record(CALL_cudaStreamSynchronize))
ENTRY(cudaMemcpyAsync, record(CALL_cudaMemcpyAsync))
ENTRY(cudaMemsetAsync, record(CALL_cudaMemsetAsync))
ENTRY(cudaFree, record(CALL_cudaFree))
ENTRY(cudaLaunchKernelExC, record(CALL_cuLaunchKernelEx))
ENTRY(cudaGetLastError, 0)
ENTRY(cudaPeekAtLastError, 0)
ENTRY(cudaSetDevice, 0)
ENTRY(cudaGetErrorName, 0)
ENTRY(cudaGetErrorString, 0)
ENTRY(cudaLaunchKernel, record(CALL_cuLaunchKernel))
ENTRY(__cudaLaunchKernel, record(CALL_cuLaunchKernel))
ENTRY(__cudaGetKernel, 0)
ENTRY(__cudaPushCallConfiguration, 0)
ENTRY(__cudaPopCallConfiguration, 0)
ENTRY(__cudaRegisterFatBinary, 0)
ENTRY(__cudaRegisterFatBinaryEnd, 0)
ENTRY(__cudaUnregisterFatBinary, 0)
ENTRY(__cudaRegisterFunction, 0)
ENTRY(__cudaInitModule, 0)
ENTRY(__cudaRegisterVar, 0)

#define ANSWER(name, type, value, result) \
    int name(__typeof__(type) *answer);   \
    int name(__typeof__(type) *answer)    \
    {                                     \
        *answer = value;                  \
        return result;                    \
    }

ANSWER(cudaMalloc, uintptr_t, 1 << 20, record(CALL_cudaMalloc))
ANSWER(cudaGetDevice, int, 0, 0)
ANSWER(cudaGetDeviceCount, int, 1, 0)
ANSWER(cudaDeviceGetAttribute, int, 1024, 0)
ANSWER(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int, 1, 0)
ANSWER(cudaFuncGetAttributes, struct cudaFuncAttributes,
       (struct cudaFuncAttributes){.ptxVersion = 75}, 0)
