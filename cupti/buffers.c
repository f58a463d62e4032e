#include "cupti/buffers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cupti/activity.h"
#include "cupti/api.h"
#include "recorder/thread.h"

enum {
    BUFFER_SIZE = 256 << 10,
    MOST_SPARES = 32,
    FIRST_SPARES = 4
};

// Spares are zeroed on CUPTI's thread, so the program's threads pay for neither that nor faults.
static uint8_t *_Atomic spares[MOST_SPARES];
static atomic_long lent;

long buffers_lent(void)
{
    return lent;
}

// Refusing a buffer can crash CUPTI before 12.9, so one is always supplied.
static void CUPTIAPI supply(uint8_t **buffer, size_t *size, size_t *most_records)
{
    int saved_errno = errno;
    *buffer = NULL;
    for (size_t i = 0; i < MOST_SPARES && !*buffer; i++)
        if (spares[i])
            *buffer = atomic_exchange(&spares[i], NULL);
    if (!*buffer)
        *buffer = calloc(1, BUFFER_SIZE);
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
    lent += *buffer != NULL;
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

void buffers_count_drops(CUcontext context, uint32_t stream)
{
    size_t dropped = 0;
    if (cupti.ActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS && dropped)
        thread_record(TRACE_DROPPED, &(struct trace_dropped){.count = dropped},
                      sizeof(struct trace_dropped), NULL);
}

static void CUPTIAPI take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                               size_t used)
{
    int saved_errno = errno;
    CUpti_Activity *record = NULL;
    while (session_is_recording() && used &&
           cupti.ActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
        activity_record(record);
    buffers_count_drops(context, stream);
    if (buffer && size == BUFFER_SIZE)
        keep_spare(buffer);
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
