#include "cupti/callbacks.h"

#include <errno.h>
#include <string.h>

#include "cupti/activity.h"
#include "cupti/cures.h"
#include "cupti/decoders.h"
#include "cupti/graph_timing.h"
#include "cupti/harmless.h"
#include "cupti/peer_copies.h"
#include "observer/observer.h"
#include "recorder/call.h"
#include "recorder/call_path.h"
#include "recorder/clock.h"
#include "recorder/facts.h"
#include "recorder/intern.h"
#include "sampler/sampler.h"

enum {
    MOST_CALLBACK_IDS = 2048
};

static CUpti_SubscriberHandle subscriber;
static const struct decoder *decoder_of[LAYER_LIMIT][MOST_CALLBACK_IDS];
static uint8_t switched_calls[MOST_CALLBACK_IDS]; // by the driver's ids
// These serve every call that has no row.
static const struct decoder other_calls[] = {{CUPTI_CB_DOMAIN_DRIVER_API, .call = CALL_other},
                                             {CUPTI_CB_DOMAIN_RUNTIME_API, .call = CALL_other}};
// A handle can come to mean another stream only after one is created, or its context is.
static atomic_uint stream_generation = 1;

static enum call_layer layer_of(CUpti_CallbackDomain domain)
{
    return domain == CUPTI_CB_DOMAIN_DRIVER_API ? LAYER_DRIVER : LAYER_RUNTIME;
}

// CUPTI is asked only about handles that the driver has just accepted.
static void identify_stream(struct thread *thread, CUcontext context, CUstream handle,
                            bool accepted)
{
    struct trace_call *draft = &thread->draft;
    bool per_thread = draft->flags & TRACE_CALL_PER_THREAD_STREAM;
    bool is_default = per_thread || (draft->flags & TRACE_CALL_LEGACY_STREAM);
    if (is_default)
        handle = per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    uint32_t generation = atomic_load_explicit(&stream_generation, memory_order_relaxed);
    size_t slot = ((uintptr_t)handle * UINT64_C(0x9e3779b97f4a7c15) >> 40) % STREAM_MEMOS;
    struct stream_memo *memo = &thread->streams[slot];
    uint32_t id = 0;
    if (memo->handle == handle && memo->context == context && memo->generation == generation)
        id = memo->id;
    else if (accepted &&
             cupti.GetStreamIdEx(is_default ? context : NULL, is_default ? NULL : handle,
                                 per_thread, &id) == CUPTI_SUCCESS)
        *memo = (struct stream_memo){handle, context, id, generation};
    draft->stream = id;
}

// 0 if the call names no context there, or the current one.
static uint16_t other_context(const CUpti_CallbackData *data, uint8_t place)
{
    CUcontext named = decoder_read_context(data->functionParams, place);
    uint32_t id = 0;
    return named && named != data->context && cupti.GetContextId(named, &id) == CUPTI_SUCCESS
               ? (uint16_t)id
               : 0;
}

static void identify_contexts(const struct decoder *decoder, const CUpti_CallbackData *data,
                              struct trace_call *draft)
{
    uint16_t context = other_context(data, decoder->context);
    if (context)
        draft->context = context;
    if (decoder->to_context)
        draft->priority = (int32_t)((uint32_t)other_context(data, decoder->from_context) << 16 |
                                    other_context(data, decoder->to_context));
}

static void enter(const struct decoder *decoder, CUpti_CallbackId id,
                  const CUpti_CallbackData *data)
{
    enum call_layer layer = layer_of(decoder->domain);
    const struct call_type *type = &call_types[decoder->call];
    struct thread *thread = call_enter(layer, decoder->call);
    if (!thread)
        return;
    sampler_note_call(thread);
    struct trace_call *draft = call_draft(thread, decoder->call);
    if (draft) {
        draft->correlation = data->correlationId;
        draft->context = (uint16_t)data->contextUid;
        CUstream handle = decoder_read_arguments(decoder, data->functionParams, draft);
        if (decoder->call == CALL_other && thread->recorded && !draft->detail)
            draft->detail = intern_string(data->functionName);
        if (layer == LAYER_DRIVER && (type->traits & TRAIT_STREAM)) {
            *data->correlationData = (uintptr_t)handle;
            call_set_stream_kind(draft, handle, id == decoder->per_thread_id);
            identify_stream(thread, data->context, handle, false);
        }
        call_publish(thread);
        if (layer == LAYER_DRIVER)
            observer_before(thread);
    }
    if (type->role == ROLE_PROFILER_START)
        activity_capture_from(data->correlationId);
    else if (type->role == ROLE_PROFILER_STOP)
        activity_capture_until(data->correlationId);
    else if (type->role == ROLE_CONTEXT_DESTROY && thread->outermost == layer)
        cupti.ActivityFlushAll(0); // its records would go with it
}

static void leave(const struct decoder *decoder, const CUpti_CallbackData *data)
{
    enum call_layer layer = layer_of(decoder->domain);
    const struct call_type *type = &call_types[decoder->call];
    if (type->role == ROLE_STREAM_CREATE || type->role == ROLE_CONTEXT_CREATE ||
        type->role == ROLE_CONTEXT_DESTROY)
        stream_generation++;
    struct thread *thread = call_entered(layer);
    if (!thread)
        return;
    int result = *(const int *)data->functionReturnValue;
    struct trace_call *draft = call_draft(thread, decoder->call);
    if (draft && layer == LAYER_DRIVER && (!result || result == TRACE_NOT_READY)) {
        identify_contexts(decoder, data, draft);
        CUstream made = decoder_read_results(decoder, data->functionParams, draft);
        if (made)
            identify_stream(thread, data->context, made, true);
        else if (!draft->stream && (type->traits & TRAIT_STREAM) &&
                 type->role != ROLE_STREAM_DESTROY)
            identify_stream(thread, data->context, (CUstream)*data->correlationData, true);
        struct launch launch;
        if (!result)
            observer_after(thread, decoder->direction, !decoder->decode,
                           decoder_read_launch(decoder, data->functionParams, &launch) ? &launch
                                                                                       : NULL);
    }
    call_leave(thread, layer, result);
}

OFF_THE_CALL_PATH static void record_untimed_graph(const CUpti_CallbackData *data)
{
    struct thread *thread = call_entered(LAYER_DRIVER);
    uint64_t now = clock_now();
    if (thread && thread->recorded)
        activity_record_graph((struct trace_operation){.correlation = data->correlationId,
                                                       .start_ns = now,
                                                       .end_ns = now,
                                                       .stream = thread->draft.stream,
                                                       .context = thread->draft.context});
}

// These two see every such call, recorded or not.
static void enter_switched(enum switched_call kind, const struct decoder *decoder,
                           const CUpti_CallbackData *data)
{
    struct trace_call call = {0};
    if (kind == SWITCHED_GRAPH_CALL)
        peer_copies_yield_to_graphs();
    if (decoder->call == CALL_cuGraphLaunch)
        decoder_read_arguments(decoder, data->functionParams, &call);
    graph_timing_enter(kind, call.object);
}

static void leave_switched(const struct decoder *decoder, const CUpti_CallbackData *data)
{
    struct trace_call call = {0};
    bool succeeded = !*(const int *)data->functionReturnValue;
    if (decoder->call == CALL_cuGraphInstantiate && succeeded)
        decoder_read_results(decoder, data->functionParams, &call);
    if (graph_timing_leave(call.object) && succeeded)
        record_untimed_graph(data);
}

__attribute__((hot, flatten)) static void CUPTIAPI on_callback(void *unused,
                                                               CUpti_CallbackDomain domain,
                                                               CUpti_CallbackId id,
                                                               const void *payload)
{
    (void)unused;
    int saved_errno = errno;
    if (domain == CUPTI_CB_DOMAIN_STATE) {
        const char *why = ((const CUpti_StateData *)payload)->notification.message;
        facts_record(TRACE_FACT_CUPTI_PROBLEM, "CUPTI gave up during the run (%s); try a newer one",
                     why ? why : "no reason given");
    } else if (id < MOST_CALLBACK_IDS && decoder_of[layer_of(domain)][id]) {
        const struct decoder *decoder = decoder_of[layer_of(domain)][id];
        const CUpti_CallbackData *data = payload;
        enum switched_call kind =
            domain == CUPTI_CB_DOMAIN_DRIVER_API ? switched_calls[id] : SWITCHED_NONE;
        if (data->callbackSite == CUPTI_API_ENTER) {
            enter(decoder, id, data);
            if (kind)
                enter_switched(kind, decoder, data);
        } else {
            if (kind)
                leave_switched(decoder, data);
            leave(decoder, data);
        }
    }
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API &&
        ((const CUpti_CallbackData *)payload)->callbackSite == CUPTI_API_EXIT)
        cures_after_call(id, payload);
    errno = saved_errno;
}

// The loaded CUPTI says which calls there are, so those newer than the tables are timed too.
static void list_others(const struct decoder *other)
{
    const char *name = NULL;
    for (unsigned id = 1; id < MOST_CALLBACK_IDS; id++) {
        if (cupti.GetCallbackName(other->domain, id, &name) != CUPTI_SUCCESS || !name)
            continue;
        if (!decoder_of[layer_of(other->domain)][id] && !call_is_harmless(name))
            decoder_of[layer_of(other->domain)][id] = other;
        if ((strstr(name, "cuGraph") == name && !strstr(name, "Graphics")) ||
            strstr(name, "cuStreamBeginCapture") == name)
            switched_calls[id] = SWITCHED_GRAPH_CALL;
        else if (strstr(name, "cuLaunch") == name)
            switched_calls[id] = SWITCHED_KERNEL_LAUNCH;
    }
}

bool callbacks_subscribe(void)
{
    if (!cupti_check(cupti.Subscribe(&subscriber, on_callback, NULL), "start"))
        return false;
    if (session.state != SESSION_OVER) {
        for (const struct decoder *each = decoders; each < decoders + decoder_count; each++)
            decoder_of[layer_of(each->domain)][each->id] =
                decoder_of[layer_of(each->domain)][each->per_thread_id] = each;
        for (size_t i = 0; i < sizeof other_calls / sizeof *other_calls; i++)
            list_others(&other_calls[i]);
        cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
    }
    cures_enable(subscriber);
    return true;
}

// An older CUPTI refuses the ids that it does not know, which is no fault.
static void switch_all(bool on)
{
    for (enum call_layer layer = 0; layer < LAYER_LIMIT; layer++)
        for (unsigned id = 1; id < MOST_CALLBACK_IDS; id++)
            if (decoder_of[layer][id] && (on || layer != LAYER_DRIVER || !cures_need(id)))
                cupti.EnableCallback(on, subscriber, decoder_of[layer][id]->domain, id);
}

bool callbacks_enable(void)
{
    switch_all(true);
    stream_generation++;
    // Every release knows this one.
    return cupti_check(cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                                            CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel),
                       "report calls");
}

void callbacks_disable(void)
{
    switch_all(false);
}
