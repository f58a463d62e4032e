#include "cupti/links.h"

#include <ctype.h>
#include <cuda.h>

#include "cupti/driver.h"
#include "cupti/pci.h"
#include "cupti/unserved.h"
#include "recorder/thread.h"

static const struct {
    CUdevice_attribute attribute;
    enum trace_link_flag flag;
} flags[] = {
    {CU_DEVICE_ATTRIBUTE_MPS_ENABLED, TRACE_LINK_MPS},
    {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, TRACE_LINK_HOST_PAGE_TABLES},
    {CU_DEVICE_ATTRIBUTE_INTEGRATED, TRACE_LINK_INTEGRATED},
};

void links_record(void)
{
    static struct trace_file *_Atomic done; // the trace that has them
    unserved_check();
    if (done == session.file)
        return;
    __typeof__(&cuDeviceGetCount) get_count = DRIVER(cuDeviceGetCount);
    __typeof__(&cuDeviceGet) get_device = DRIVER(cuDeviceGet);
    __typeof__(&cuDeviceGetAttribute) get_attribute = DRIVER(cuDeviceGetAttribute);
    __typeof__(&cuDeviceGetUuid_v2) get_uuid = DRIVER(cuDeviceGetUuid_v2);
    __typeof__(&cuDeviceGetPCIBusId) get_bus = DRIVER(cuDeviceGetPCIBusId);
    int count = 0;
    if (!get_count || !get_device || !get_attribute || !get_uuid || !get_bus || get_count(&count))
        return;
    done = session.file;
    for (int ordinal = 0; ordinal < count; ordinal++) {
        struct trace_link link = {.ordinal = (uint32_t)ordinal};
        CUdevice device;
        char bus[32] = "";
        int value = 0;
        if (get_device(&device, ordinal) || get_uuid((CUuuid *)link.uuid, device))
            continue;
        if (!get_attribute(&value, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, device))
            link.reserved_shared_per_block = (uint32_t)value;
        for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
            if (!get_attribute(&value, flags[i].attribute, device) && value)
                link.flags |= flags[i].flag;
        get_bus(bus, sizeof bus, device);
        for (char *c = bus; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        struct pci_link slowest = pci_slowest_link(bus);
        link.megatransfers_per_second = slowest.megatransfers_per_second;
        link.lanes = slowest.lanes;
        thread_record(TRACE_LINK, &link, sizeof link, NULL);
    }
}
