// CUPTI withholds a buffer while any record in it is unfinished, and a crash loses all that it
// holds. So each buffer gets only as many records as the GPU is likely to finish between two
// flushes.
#include "cupti/buffers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "cupti/activity.h"
#include "cupti/api.h"
#include "recorder/thread.h"

enum {
    BUFFER_SIZE = 256 << 10,
    RECORD_ROOM = 256, // for a kernel's
    // Its odd remainder tells our small buffers from any that an earlier client left with CUPTI.
    LEAST_BUFFER_SIZE = (4 << 10) + 8,
    // In a burst, each buffer that is still out makes the next larger by so many records.
    RECORDS_PER_LENT = 2,
    MOST_SPARES = 32,
    FIRST_SPARES = 4,
    MOST_LENT_BYTES = 128 << 20
};

// Spares are zeroed on CUPTI's thread, so the program's threads pay for neither that nor faults.
static uint8_t *_Atomic spares[MOST_SPARES];
static atomic_long lent, lent_bytes, finished_in_period, finished_in_last_period;
static _Atomic uint64_t records_seen;

uint64_t buffers_records_seen(void)
{
    return records_seen;
}

long buffers_lent(void)
{
    return lent;
}

void buffers_end_period(void)
{
    finished_in_last_period = atomic_exchange(&finished_in_period, 0);
}

static uint8_t *take_spare(void)
{
    uint8_t *buffer = NULL;
    for (size_t i = 0; i < MOST_SPARES && !buffer; i++)
        if (spares[i])
            buffer = atomic_exchange(&spares[i], NULL);
    return buffer;
}

// CUPTI drops and counts the records that it is refused a buffer for, but before 12.9 it can crash.
// There, take_back keeps to the limit instead.
static void CUPTIAPI supply(uint8_t **buffer, size_t *size, size_t *most_records)
{
    int saved_errno = errno;
    size_t records = (size_t)(1 + finished_in_last_period / 2 + RECORDS_PER_LENT * lent);
    size_t wanted = MIN(LEAST_BUFFER_SIZE + records * RECORD_ROOM, BUFFER_SIZE);
    bool refuses = lent_bytes + (long)wanted > MOST_LENT_BYTES && cupti.version >= CUPTI_12_9;
    *buffer = wanted == BUFFER_SIZE && !refuses ? take_spare() : NULL;
    if (!*buffer && !refuses)
        *buffer = calloc(1, wanted);
    *size = *buffer ? wanted : 0;
    *most_records = wanted == BUFFER_SIZE ? 0 : records;
    lent += *buffer != NULL;
    lent_bytes += (long)*size;
    errno = saved_errno;
}

static void keep_spare(uint8_t *buffer)
{
    explicit_bzero(buffer, BUFFER_SIZE);
    for (size_t i = 0; i < MOST_SPARES; i++) {
        uint8_t *none = NULL;
        if (atomic_compare_exchange_strong(&spares[i], &none, buffer))
            return;
    }
    free(buffer);
}

static void record_drops(uint64_t count)
{
    if (count)
        thread_record(TRACE_DROPPED, &(struct trace_dropped){.count = count},
                      sizeof(struct trace_dropped), NULL);
}

void buffers_count_drops(CUcontext context, uint32_t stream)
{
    size_t dropped = 0;
    if (cupti.ActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS)
        record_drops(dropped);
}

static void CUPTIAPI take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                               size_t used)
{
    int saved_errno = errno;
    CUpti_Activity *record = NULL;
    long count = 0;
    bool is_behind = lent_bytes > MOST_LENT_BYTES && cupti.version < CUPTI_12_9;
    for (; session_is_recording() && used &&
           cupti.ActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;
         count++)
        if (!is_behind)
            activity_record(record);
    finished_in_period += count;
    records_seen += (uint64_t)count;
    record_drops(is_behind ? (uint64_t)count : 0);
    buffers_count_drops(context, stream);
    bool is_small = size % RECORD_ROOM == LEAST_BUFFER_SIZE % RECORD_ROOM;
    if (buffer && size == BUFFER_SIZE)
        keep_spare(buffer);
    else if (is_small)
        free(buffer);
    lent_bytes -= is_small || size == BUFFER_SIZE ? (long)size : 0;
    lent -= buffer != NULL;
    errno = saved_errno;
}

bool buffers_register(void)
{
    for (int i = 0; i < FIRST_SPARES; i++) {
        uint8_t *buffer = malloc(BUFFER_SIZE);
        if (buffer)
            keep_spare(buffer);
    }
    uint8_t zeroed = 1;
    size_t size = sizeof zeroed;
    cupti.ActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &zeroed);
    return cupti_check(cupti.ActivityRegisterCallbacks(supply, take_back), "take our buffers");
}
