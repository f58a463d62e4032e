#include "recorder/stacks.h"

#include <pthread.h>

#include "recorder/clock.h"
#include "recorder/facts.h"
#include "recorder/intern.h"
#include "recorder/modules.h"
#include "recorder/thread.h"
#include "recorder/unwind.h"

// Unloading one module and loading another takes longer than this, so a thread that checked so
// recently cannot be running in the new one.
enum {
    UNLOAD_CHECK_NS = 50000,
    STALL_NS = 5000
};

static pthread_rwlock_t fork_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local __attribute__((tls_model("initial-exec"))) bool holds_fork_gate;

static void load_unwinder(void)
{
    const char *fault = unwind_load();
    if (fault)
        facts_record(TRACE_FACT_STACK_PROBLEM, "%s; install libunwind8, or use a bundle", fault);
}

static uint32_t store(const uint64_t *addresses, size_t depth, uint32_t generation,
                      struct thread *thread)
{
    size_t bytes = depth * sizeof *addresses;
    uint32_t id = intern(addresses, bytes, (uint64_t)generation << 8 | TRACE_STACK);
    if (intern_is_written(id))
        return id;
    modules_record(addresses, depth);
    struct trace_stack *stack = trace_writer_reserve(&thread->others, sizeof *stack + bytes);
    if (stack) {
        *stack = (struct trace_stack){.id = id, .generation = generation, .depth = (uint32_t)depth};
        for (size_t i = 0; i < depth; i++)
            stack->return_addresses[i] = addresses[i];
        trace_writer_commit(&thread->others, TRACE_STACK, sizeof *stack + bytes);
    }
    intern_mark_written(id);
    return id;
}

__attribute__((noinline)) static void learn(struct thread *thread, const void *base,
                                            const uint64_t *addresses, size_t depth)
{
    uint64_t again[TRACE_MAX_FRAMES];
    struct stack_proof proof;
    proof.count = 0;
    bool agrees = unwind_stack(base, again, &proof) == depth;
    for (size_t i = 0; agrees && i < depth; i++)
        agrees = again[i] == addresses[i];
    if (agrees)
        stack_cache_learn(&thread->stack_cache, &proof);
}

__attribute__((noinline)) static uint32_t walk(struct thread *thread, const void *base,
                                               uint64_t start_ns)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint64_t addresses[TRACE_MAX_FRAMES];
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_once(&once, load_unwinder);
    pthread_rwlock_rdlock(&fork_gate);
    size_t depth = unwind_stack(base, addresses, NULL);
    uint32_t id = depth ? store(addresses, depth, thread->stack_cache.generation, thread) : 0;
    uint64_t end_ns = clock_now();
    if (id && stack_cache_sight(&thread->stack_cache, base, id, end_ns - start_ns > STALL_NS)) {
        learn(thread, base, addresses, depth);
        end_ns = clock_now();
    }
    pthread_rwlock_unlock(&fork_gate);
    pthread_setcancelstate(cancel_state, NULL);
    if (end_ns - start_ns > STALL_NS)
        thread->stall_end_ns = end_ns;
    return id;
}

__attribute__((hot, flatten, noinline)) uint32_t stacks_capture(struct thread *thread, uint64_t now)
{
    if (now - thread->modules_checked_ns > UNLOAD_CHECK_NS) {
        thread->modules_checked_ns = now;
        pthread_rwlock_rdlock(&fork_gate);
        modules_check_for_unloads();
        pthread_rwlock_unlock(&fork_gate);
    }
    uint32_t generation = atomic_load_explicit(&modules_generation, memory_order_relaxed);
    if (thread->stack_cache.generation != generation)
        stack_cache_clear(&thread->stack_cache, generation);
    const void *base = __builtin_frame_address(0);
    uint32_t id = stack_cache_find(&thread->stack_cache, base);
    if (!id)
        id = walk(thread, base, now);
    // The walk needs this frame, so it must not become a tail call.
    __asm__ volatile("");
    return id;
}

void stacks_hold_for_fork(void)
{
    struct timespec deadline = clock_after(CLOCK_REALTIME, NS_PER_SECOND);
    holds_fork_gate = !pthread_rwlock_timedwrlock(&fork_gate, &deadline);
}

void stacks_release_after_fork(void)
{
    if (holds_fork_gate)
        pthread_rwlock_unlock(&fork_gate);
}

void stacks_reset_in_child(void)
{
    fork_gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}
