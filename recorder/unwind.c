#include "recorder/unwind.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <fcntl.h>
#include <libunwind.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "recorder/settings.h"
#include "trace/format.h"

#define QUOTE(name) #name
#define SYMBOL_NAME(name) QUOTE(name) // libunwind's names are macros

#define FUNCTIONS(X)                    \
    X(backtrace, unw_backtrace)         \
    X(context, getcontext_function)     \
    X(init_local, unw_init_local)       \
    X(step, unw_step)                   \
    X(get_reg, unw_get_reg)             \
    X(get_save_loc, unw_get_save_loc)   \
    X(get_accessors, unw_get_accessors) \
    X(flush_cache, unw_flush_cache)
#ifdef __x86_64__
#define getcontext_function unw_tdep_getcontext
#else
#define getcontext_function getcontext
#endif

enum {
    OWN_FRAMES = 4,
    MOST_SAVED_REGISTERS = 6,
    PAGE = 4096
};

static struct {
#define X(field, name) __typeof__ (&(name))(field);
    FUNCTIONS(X)
#undef X
    unw_addr_space_t *space;
} unw;

// unw_backtrace keeps a per-thread cache of frame layouts that nothing can flush.
static atomic_bool backtrace_is_stale;

struct span {
    unw_word_t low, high;
};

// What is known to be readable from `here` up: the thread's stack, or on a coroutine's just a page.
static struct span frames_above(unw_word_t here)
{
    static _Thread_local __attribute__((tls_model("initial-exec"))) struct span stack;
    pthread_attr_t attributes;
    if (!stack.high && !pthread_getattr_np(pthread_self(), &attributes)) {
        void *low = NULL;
        size_t size = 0;
        pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
        stack = (struct span){(unw_word_t)low, (unw_word_t)low + size};
    }
    if (!stack.high)
        stack.high = 1; // so as not to ask again
    return (struct span){here, here >= stack.low && here < stack.high ? stack.high
                                                                      : (here | (PAGE - 1)) + 1};
}

// libunwind's own check writes to a pipe whose descriptors the program may since have reused.
// Reading the frames at hand needs no check; for the rest the kernel is asked, if a sandbox allows.
static int access_checked(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                          void *argument)
{
    (void)space;
    (void)argument;
    // unw_backtrace learns a frame by writing to its own copy of the registers. If that is refused,
    // every walk takes the slow path.
    if (write) {
        memcpy((void *)address, value, sizeof *value);
        return 0;
    }
    struct span known = frames_above((unw_word_t)__builtin_frame_address(0));
    if (address >= known.low && address <= known.high - sizeof *value) {
        memcpy(value, (const void *)address, sizeof *value);
        return 0;
    }
    struct iovec to = {value, sizeof *value}, from = {(void *)address, sizeof *value};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == sizeof *value ? 0 : -UNW_EINVAL;
}

// libunwind opens its pipe as it starts, and must not be given a closed standard descriptor.
static unw_accessors_t *start_libunwind(void)
{
    int plugs[STDERR_FILENO + 2], count = 0;
    do
        plugs[count] = open("/", O_PATH | O_CLOEXEC);
    while (plugs[count] >= 0 && plugs[count++] <= STDERR_FILENO && count <= STDERR_FILENO + 1);
    unw_accessors_t *accessors = unw.get_accessors(*unw.space);
    while (count--)
        close(plugs[count]);
    return accessors;
}

const char *unwind_load(void)
{
    char bundled[PATH_MAX + 64];
    snprintf(bundled, sizeof bundled, "%s/cctrace/libcctrace-unwind.so", settings.library_dir);
    void *library =
        dlopen(access(bundled, F_OK) ? "libunwind.so.8" : bundled, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return dlerror();
#define X(field, name)                                    \
    if (!(unw.field = dlsym(library, SYMBOL_NAME(name)))) \
        return dlerror();
    FUNCTIONS(X)
#undef X
    unw_addr_space_t *space = dlsym(library, SYMBOL_NAME(unw_local_addr_space));
    if (!space)
        return dlerror();
    unw.space = space;
    start_libunwind()->access_mem = access_checked;
    return NULL;
}

static unw_word_t read_register(unw_cursor_t *cursor, unw_regnum_t number)
{
    unw_word_t value = 0;
    unw.get_reg(cursor, number, &value);
    return value;
}

#ifdef __x86_64__
// A function that realigns its stack may keep its caller's stack pointer among its saved registers.
// Nothing else tells how deep that caller was.
static void prove_realignment(struct stack_proof *proof, const void *base, unw_word_t frame_pointer,
                              unw_word_t top)
{
    const size_t word = sizeof top;
    for (size_t i = 1; frame_pointer + 2 * word != top && i <= MOST_SAVED_REGISTERS; i++)
        if (stack_proof_add(proof, base, frame_pointer - i * word, top))
            return;
}
#endif

// On x86-64 a frame's place follows from the stack pointer, or from the frame pointer where its
// size varies. So a walk repeats if each return address, and each saved frame pointer that points
// into its own frame, is where it was. `callee` has just been stepped out of, to `caller`.
static bool extend_proof(struct stack_proof *proof, const void *base, unw_cursor_t *callee,
                         unw_cursor_t *caller)
{
#ifdef __x86_64__
    unw_word_t bottom = read_register(callee, UNW_REG_SP), top = read_register(caller, UNW_REG_SP);
    unw_word_t frame_pointer = read_register(callee, UNW_X86_64_RBP);
    unw_save_loc_t saved;
    if (bottom > (unw_word_t)base && frame_pointer >= bottom && frame_pointer < top) {
        if (unw.get_save_loc(callee, UNW_X86_64_RBP, &saved) || saved.type != UNW_SLT_MEMORY ||
            !stack_proof_add(proof, base, saved.u.addr, frame_pointer))
            return false;
        prove_realignment(proof, base, frame_pointer, top);
    }
    return !unw.get_save_loc(caller, UNW_X86_64_RIP, &saved) && saved.type == UNW_SLT_MEMORY &&
           saved.u.addr == top - sizeof top &&
           stack_proof_add(proof, base, saved.u.addr, read_register(caller, UNW_REG_IP));
#else
    (void)proof, (void)base, (void)callee, (void)caller;
    return false;
#endif
}

static size_t step_through(const void *base, uint64_t *addresses, struct stack_proof *proof)
{
    unw_context_t context;
    unw_cursor_t cursor;
    size_t depth = 0;
    unw.context((void *)&context);
    if (unw.init_local(&cursor, &context))
        return 0;
    for (unw_cursor_t callee = cursor; depth < TRACE_MAX_FRAMES && unw.step(&cursor) > 0;
         callee = cursor) {
        if (read_register(&cursor, UNW_REG_SP) <= (unw_word_t)base)
            continue;
        addresses[depth++] = read_register(&cursor, UNW_REG_IP);
        if (proof && !extend_proof(proof, base, &callee, &cursor)) {
            proof->count = 0;
            proof = NULL;
        }
    }
    return depth;
}

size_t unwind_stack(const void *base, uint64_t *addresses, struct stack_proof *proof)
{
    if (!unw.space)
        return 0;
    if (proof || backtrace_is_stale)
        return step_through(base, addresses, proof);
    void *frames[TRACE_MAX_FRAMES + OWN_FRAMES];
    int count = unw.backtrace(frames, TRACE_MAX_FRAMES + OWN_FRAMES), at = 0;
    const void *first = ((const void *const *)base)[1];
    while (at < count && frames[at] != first)
        at++;
    size_t depth = 0;
    for (; at < count && depth < TRACE_MAX_FRAMES; at++)
        addresses[depth++] = (uintptr_t)frames[at];
    return depth;
}

void unwind_forget_code(void)
{
    backtrace_is_stale = true;
    if (unw.space)
        unw.flush_cache(*unw.space, 0, 0);
}
