#include "cupti/links.h"

#include <ctype.h>
#include <cuda.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cupti/driver.h"
#include "recorder/thread.h"

static const struct {
    CUdevice_attribute attribute;
    enum trace_link_flag flag;
} flags[] = {
    {CU_DEVICE_ATTRIBUTE_MPS_ENABLED, TRACE_LINK_MPS},
    {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, TRACE_LINK_HOST_PAGE_TABLES},
    {CU_DEVICE_ATTRIBUTE_INTEGRATED, TRACE_LINK_INTEGRATED},
};

// In thousandths, so that "2.5 GT/s" survives any locale.
static uint32_t read_bus_property(const char *bus, const char *name)
{
    char path[128], text[32] = "", *end;
    snprintf(path, sizeof path, "/sys/bus/pci/devices/%s/%s", bus, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    uint32_t value = 1000 * (uint32_t)strtoul(text, &end, 10);
    return length > 0 && *end == '.' && isdigit((unsigned char)end[1])
               ? value + 100 * (uint32_t)(end[1] - '0')
               : value;
}

void links_record(void)
{
    static atomic_bool done;
    if (done)
        return;
    __typeof__(&cuDeviceGetCount) get_count = DRIVER(cuDeviceGetCount);
    __typeof__(&cuDeviceGet) get_device = DRIVER(cuDeviceGet);
    __typeof__(&cuDeviceGetAttribute) get_attribute = DRIVER(cuDeviceGetAttribute);
    __typeof__(&cuDeviceGetUuid_v2) get_uuid = DRIVER(cuDeviceGetUuid_v2);
    __typeof__(&cuDeviceGetPCIBusId) get_bus = DRIVER(cuDeviceGetPCIBusId);
    int count = 0;
    if (!get_count || !get_device || !get_attribute || !get_uuid || !get_bus || get_count(&count))
        return;
    done = true;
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
        // An idle link drops to a lower speed, but keeps its width.
        link.megatransfers_per_second = read_bus_property(bus, "max_link_speed");
        link.lanes = read_bus_property(bus, "current_link_width") / 1000;
        thread_record(TRACE_LINK, &link, sizeof link, NULL);
    }
}
