#include "observer/observer.h"

#include <errno.h>
#include <linux/close_range.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "observer/graphs.h"
#include "observer/hashes.h"
#include "observer/permission.h"
#include "observer/queries.h"
#include "observer/sampling.h"
#include "observer/watches.h"
#include "recorder/call_path.h"
#include "recorder/clock.h"
#include "recorder/facts.h"
#include "recorder/settings.h"
#include "trace/calls.h"

// One thread's part. It goes with the thread's log to a later thread.
struct observing {
    struct burst burst;
    struct watches watches;
    struct hashes hashes;
    struct found_buffers found;
    void *nodes[MOST_GRAPH_NODES + 1];
    const struct trace_file *trace; // that the burst, the watches and the hashes are of
};

static atomic_bool is_on, sees_buffers, may_hash, may_watch;
static long filters; // of seccomp, under which those were found
static atomic_bool is_preparing;
static sem_t prepared;

static bool note_problem(const char *fact, const char *problem)
{
    if (problem)
        facts_record(fact, "%s", problem);
    return !problem;
}

// The first watchpoint takes 20 ms to open, and has its descriptor's number reserved all that time.
// So this thread takes a table of descriptors of its own.
static void *prepare_watchpoints(void *unused)
{
    syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE);
    may_watch = note_problem(TRACE_FACT_WATCH_PROBLEM, permission_to_watch());
    is_preparing = false;
    sem_post(&prepared);
    return unused;
}

static const char *start_watching(void)
{
    const char *problem = permission_to_try_watchpoints();
    if (problem)
        return problem;
    pthread_t preparer;
    sem_init(&prepared, 0, 0);
    is_preparing = true;
    if (pthread_create(&preparer, NULL, prepare_watchpoints, NULL)) {
        is_preparing = false;
        return "no thread could be started for them; raise `ulimit -u`";
    }
    pthread_detach(preparer);
    return NULL;
}

// Making a context takes longer than preparing, so few programs ever wait here.
OFF_THE_CALL_PATH static void await_preparer(void)
{
    int cancel_state;
    struct timespec deadline = clock_after(CLOCK_REALTIME, NS_PER_SECOND);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (!TEMP_FAILURE_RETRY(sem_timedwait(&prepared, &deadline)))
        sem_post(&prepared);
    pthread_setcancelstate(cancel_state, NULL);
    is_preparing = false;
}

OFF_THE_CALL_PATH static void give_up_watches(struct thread *thread)
{
    thread->busy = true;
    watches_check(&thread->observing->watches, clock_now(), false);
    watches_end_within(&thread->observing->watches, 0, UINT64_MAX, TRACE_WATCH_GIVEN_UP);
    thread->busy = false;
}

static void release(struct thread *thread)
{
    give_up_watches(thread);
    memset(thread->observing, 0, offsetof(struct observing, hashes.scratch));
}

void observer_start(void *(*driver_symbol)(const char *name), bool late)
{
    if (strcasecmp(settings.observe, "all") != 0 || !sampling_start())
        return;
    facts_record(TRACE_FACT_OBSERVE, "all");
    queries_resolve(driver_symbol);
    sees_buffers =
        note_problem(TRACE_FACT_BUFFER_PROBLEM, permission_to_see_buffers(driver_symbol));
    filters = permission_count_filters();
    const char *untried =
        late && filters
            ? "CUDA started before the tracer, under a seccomp filter; use `cctrace run`"
            : NULL;
    may_hash = note_problem(TRACE_FACT_HASH_PROBLEM, untried ? untried
                                                     : hashes_start()
                                                         ? permission_to_read_memory()
                                                         : "the system has no random key yet");
    note_problem(TRACE_FACT_WATCH_PROBLEM, untried ? untried : start_watching());
    is_on = true;
}

void observer_resume(void)
{
    if (is_on)
        sampling_forget();
}

void observer_finish_thread(void)
{
    if (thread_self && thread_self->observing && !thread_self->busy)
        release(thread_self);
}

OFF_THE_CALL_PATH static struct observing *start_observing(struct thread *thread)
{
    void *memory = mmap(NULL, sizeof *thread->observing, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    thread->on_release = release;
    thread->observing = memory;
    thread->observing->trace = session.file;
    return memory;
}

// A filter that the program has installed since may kill it for what was allowed.
static bool recheck(atomic_bool *permission, const char *fact)
{
    if (*permission && permission_count_filters() > filters)
        *permission = note_problem(fact, "the program installed a seccomp filter; run it without");
    return *permission;
}

static bool gives_work(enum call_role role)
{
    return role == ROLE_LAUNCH || role == ROLE_GRAPH_LAUNCH || role == ROLE_COPY ||
           role == ROLE_MEMSET;
}

OFF_THE_CALL_PATH static void check_before_call(struct thread *thread)
{
    struct watches *watches = &thread->observing->watches;
    const struct trace_call *call = &thread->draft;
    enum call_role role = call_types[call->call].role;
    unsigned count = watches->count;
    bool is_first_part = watches->checked_ns < call->start_ns;
    thread->busy = true;
    watches_check(watches, is_first_part ? call->start_ns - 1 : clock_now(), !is_first_part);
    watches_note_call(watches, gives_work(role));
    if (role == ROLE_COPY) {
        watches_end_within(watches, call->object, call->amount, TRACE_WATCH_OVERWRITTEN);
        watches_end_within(watches, call->source, call->amount, TRACE_WATCH_COPIED);
    } else if (role == ROLE_FREE) {
        watches_end_within(watches, call->object, 1, TRACE_WATCH_GIVEN_UP);
    }
    thread->busy = false;
    if (watches->count != count)
        thread->stall_end_ns = clock_now();
}

// Within another call of the driver's, which may hold locks that the queries need.
static bool is_nested(const struct thread *thread)
{
    return thread->depth[LAYER_DRIVER] > 1;
}

void observer_before(struct thread *thread)
{
    if (!thread->observing || is_nested(thread))
        return;
    if (thread->observing->trace != session.file) {
        release(thread);
        thread->observing->trace = session.file;
    }
    if (!thread->observing->watches.count)
        return;
    if (thread->recorded)
        check_before_call(thread);
    else // what a call that is not recorded does would pass for the program's
        give_up_watches(thread);
}

// From here to the end of the callback, the time is the tracer's and not the call's.
static void take_over(struct thread *thread)
{
    if (!thread->returned_ns)
        thread->returned_ns = clock_now();
    thread->busy = true;
}

OFF_THE_CALL_PATH static bool set_watch(struct thread *thread, const struct transfer *transfer)
{
    static atomic_bool was_refused;
    struct watches *watches = &thread->observing->watches;
    take_over(thread);
    if (is_preparing)
        await_preparer();
    if (!recheck(&may_watch, TRACE_FACT_WATCH_PROBLEM))
        return false;
    watches->checked_ns = thread->returned_ns;
    int refusal = watches_add(watches, transfer);
    if (refusal && !atomic_exchange(&was_refused, true))
        note_problem(TRACE_FACT_WATCH_PROBLEM, permission_explain_refusal(refusal));
    return !refusal;
}

static bool watch(struct thread *thread, const struct transfer *transfer)
{
    struct stack_account *account = sampling_account(transfer->stack);
    return sampling_allows(account, ALLOWANCE_WATCHES) && (is_preparing || may_watch) &&
           watches_have_room(&thread->observing->watches, transfer) &&
           sampling_spend(account, ALLOWANCE_WATCHES) && set_watch(thread, transfer);
}

static struct transfer transfer_of(const struct trace_call *call)
{
    return (struct transfer){.correlation = call->correlation,
                             .stack = call->stack,
                             .stream = call->stream,
                             .is_pending = call_types[call->call].traits & TRAIT_ASYNC};
}

static bool is_new_host_buffer(const struct found_buffers *found, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (found->room[i].address == found->room[index].address)
            return false;
    return found->room[index].memory != TRACE_MEMORY_DEVICE;
}

OFF_THE_CALL_PATH static void observe_launch(struct thread *thread, const struct launch *launch)
{
    struct found_buffers *found = &thread->observing->found;
    take_over(thread);
    arguments_scan(launch, found);
    arguments_record(found, thread->draft.correlation);
    for (size_t i = 0; i < found->record.count; i++) {
        if (!is_new_host_buffer(found, i))
            continue;
        struct transfer shared = transfer_of(&thread->draft);
        shared.host = found->room[i].address;
        watches_end_within(&thread->observing->watches, shared.host, 1, TRACE_WATCH_OVERWRITTEN);
        watch(thread, &shared);
    }
}

static enum trace_direction ask_direction(struct thread *thread)
{
    take_over(thread);
    bool to_device = query_buffer(thread->draft.object).memory == TRACE_MEMORY_DEVICE,
         from_device = query_buffer(thread->draft.source).memory == TRACE_MEMORY_DEVICE;
    return to_device == from_device ? TRACE_DIRECTION_UNKNOWN
           : to_device              ? TRACE_HOST_TO_DEVICE
                                    : TRACE_DEVICE_TO_HOST;
}

// Says whether anything of it is recorded.
static bool observe_copy(struct thread *thread, enum trace_direction direction)
{
    const struct trace_call *call = &thread->draft;
    struct hashes *hashes = &thread->observing->hashes;
    struct stack_account *account = sampling_account(call->stack);
    if (direction != TRACE_HOST_TO_DEVICE && direction != TRACE_DEVICE_TO_HOST)
        return false;
    sampling_count_copy(account);
    struct transfer copy = transfer_of(call);
    copy.is_upload = direction == TRACE_HOST_TO_DEVICE;
    copy.host = copy.is_upload ? call->source : call->object;
    copy.device = copy.is_upload ? call->object : call->source;
    copy.bytes = call->amount;
    bool may_read =
        sampling_allows(account, ALLOWANCE_HASHES) && (copy.is_upload || account->is_sent_back);
    if (may_read && may_hash) {
        take_over(thread);
        recheck(&may_hash, TRACE_FACT_HASH_PROBLEM);
    }
    bool hashed = may_hash && (copy.is_upload ? hashes_note_upload(hashes, &copy)
                                              : hashes_note_download(hashes, &copy));
    return watch(thread, &copy) || hashed;
}

static void note_wait(struct thread *thread, enum call_role role)
{
    struct observing *observing = thread->observing;
    const struct trace_call *call = &thread->draft;
    bool for_all = role == ROLE_DEVICE_SYNC || role == ROLE_EVENT_SYNC ||
                   role == ROLE_EVENT_QUERY || (call->flags & TRACE_CALL_LEGACY_STREAM);
    uint32_t stream = for_all ? ANY_STREAM : call->stream;
    watches_note_wait(&observing->watches, stream);
    if (!may_hash || !hashes_note_wait(&observing->hashes, stream))
        return;
    take_over(thread);
    if (recheck(&may_hash, TRACE_FACT_HASH_PROBLEM))
        hashes_take_arrived(&observing->hashes);
}

static bool waits(const struct call_type *type)
{
    return type->role == ROLE_STREAM_SYNC || type->role == ROLE_EVENT_SYNC ||
           type->role == ROLE_DEVICE_SYNC || role_is_query(type->role) ||
           (type->role == ROLE_COPY && !(type->traits & TRAIT_ASYNC));
}

// A launch reads its arguments for the program, but nothing else that a call touches counts.
OFF_THE_CALL_PATH static void check_after_call(struct thread *thread)
{
    struct watches *watches = &thread->observing->watches;
    unsigned count = watches->count;
    uint64_t now = clock_now();
    thread->busy = true;
    watches_check(watches, now, true);
    if (watches->count != count)
        thread->returned_ns = now;
}

static bool observe(struct thread *thread, enum trace_direction direction, bool is_linear,
                    const struct launch *launch)
{
    const struct trace_call *call = &thread->draft;
    struct observing *observing = thread->observing;
    enum call_role role = call_types[call->call].role;
    if (call->call == CALL_cuGraphInstantiate && sees_buffers &&
        sampling_spend(sampling_account(call->stack), ALLOWANCE_CALLS)) {
        take_over(thread);
        graphs_record((void *)(uintptr_t)call->source, call->correlation, observing->nodes,
                      &observing->found);
        return true;
    }
    if (!gives_work(role))
        return false;
    bool chosen = sampling_chooses(&observing->burst, sampling_account(call->stack));
    if (chosen && launch && sees_buffers)
        observe_launch(thread, launch);
    if (role != ROLE_COPY || !is_linear || !call->amount)
        return chosen;
    return observe_copy(thread, direction || !chosen ? direction : ask_direction(thread)) || chosen;
}

void observer_after(struct thread *thread, enum trace_direction direction, bool is_linear,
                    const struct launch *launch)
{
    if (!is_on || !thread->recorded || is_nested(thread) ||
        !(thread->observing || start_observing(thread)))
        return;
    const struct call_type *type = &call_types[thread->draft.call];
    if (thread->observing->watches.count)
        check_after_call(thread);
    if (waits(type))
        note_wait(thread, type->role);
    if (observe(thread, direction, is_linear, launch))
        thread->draft.flags |= TRACE_CALL_OBSERVED;
    // A hit that is found later must not seem to precede the end of this call.
    if (thread->observing->watches.count)
        thread->end_wanted = &thread->observing->watches.checked_ns;
    thread->busy = false;
}
