#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

const char *fuzz_file(const uint8_t *data, size_t size)
{
    static int fd;
    static char *path;
    if (!path) {
        fd = memfd_create("input", MFD_CLOEXEC);
        path = g_strdup_printf("/proc/self/fd/%d", fd);
    }
    g_assert_cmpint(pwrite(fd, data, size, 0), ==, (ssize_t)size);
    g_assert_no_errno(ftruncate(fd, (off_t)size));
    return path;
}
