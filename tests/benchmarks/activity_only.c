// The least that any CUPTI tracer costs: GPU activity records, thrown away unread.
// The driver loads it when CUDA_INJECTION64_PATH names it.
#include <cupti.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BUFFER_SIZE = 1 << 20
};

static const CUpti_ActivityKind KINDS[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMSET,
};

// Going on would pass an untraced run off as the floor.
static void require(CUptiResult result)
{
    if (result == CUPTI_SUCCESS)
        return;
    const char *reason = "unknown error";
    cuptiGetResultString(result, &reason);
    fprintf(stderr, "activity_only: %s\n", reason);
    _Exit(EXIT_FAILURE);
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = malloc(BUFFER_SIZE);
    require(*buffer ? CUPTI_SUCCESS : CUPTI_ERROR_OUT_OF_MEMORY);
    *size = BUFFER_SIZE;
    *max_records = 0;
}

static void CUPTIAPI discard_buffer(CUcontext context, uint32_t stream, uint8_t *buffer,
                                    size_t size, size_t used)
{
    (void)context, (void)stream, (void)size, (void)used;
    free(buffer);
}

int InitializeInjection(void);

int InitializeInjection(void)
{
    require(cuptiActivityRegisterCallbacks(give_buffer, discard_buffer));
    for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++)
        require(cuptiActivityEnable(KINDS[i]));
    return 1;
}
