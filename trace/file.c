#include "trace/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE // before glibc 2.35; a kernel that lacks it refuses it
#define MADV_POPULATE_WRITE 23
#endif

#define CLOSED (UINT64_C(1) << 63)

static char zeros[1 << 16];

// A program that closed its standard streams must not find the trace in their place.
static int open_above_stdio(const char *path, int flags)
{
    int fd = (int)TEMP_FAILURE_RETRY(open(path, flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0600));
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

static int write_at(int fd, const char *bytes, size_t size, uint64_t offset)
{
    while (size) {
        ssize_t written = TEMP_FAILURE_RETRY(pwrite(fd, bytes, size, (off_t)offset));
        if (written <= 0)
            return written ? errno : ENOSPC;
        bytes += written;
        size -= (size_t)written;
        offset += (uint64_t)written;
    }
    return 0;
}

// Writing past the process's limit would raise SIGXFSZ.
static bool within_size_limit(uint64_t end)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) || end <= limit.rlim_cur;
}

// Returns a descriptor, or -1 and sets errno. Another file may have taken the name.
static int reopen(const struct trace_file *file, struct stat *status)
{
    int fd = open_above_stdio(file->path, O_NONBLOCK);
    if (fd < 0)
        return -1;
    int error = fstat(fd, status) ? errno : 0;
    if (!error && status->st_dev == file->device && status->st_ino == file->inode)
        return fd;
    close(fd);
    errno = error ? error : ESTALE;
    return -1;
}

// Writes `bytes`, or zeros if NULL, and maps the result if asked and able. Space is written before
// it is mapped, because a store to a page that the disk has no room for raises SIGBUS.
static int store(const struct trace_file *file, uint64_t offset, const void *bytes, size_t size,
                 void **mapping)
{
    if (!within_size_limit(offset + size))
        return EFBIG;
    int cancel_state, error = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct stat status;
    int fd = reopen(file, &status);
    if (fd < 0)
        error = errno;
    else if (bytes)
        error = write_at(fd, bytes, size, offset);
    for (size_t done = 0; !bytes && !error && done < size; done += sizeof zeros)
        error = write_at(fd, zeros, size - done < sizeof zeros ? size - done : sizeof zeros,
                         offset + done);
    if (!error && mapping)
        *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    // Network file systems report a full disk only here.
    if (fd >= 0 && close(fd) && errno != EINTR && !error) {
        error = errno;
        if (mapping && *mapping != MAP_FAILED)
            munmap(*mapping, size);
    }
    pthread_setcancelstate(cancel_state, NULL);
    return error;
}

static void publish_header(struct trace_file *file)
{
    if (file->header == &file->unmapped_header)
        store(file, 0, file->header, sizeof *file->header, NULL);
}

static void stop(struct trace_file *file, int error)
{
    int none = 0;
    if (!atomic_compare_exchange_strong(&file->error, &none, error))
        return;
    file->header->stop_errno = (uint32_t)error;
    publish_header(file);
}

int trace_file_create(struct trace_file *file, const char *path, const struct trace_header *header,
                      uint64_t max_size)
{
    if (strlen(path) >= sizeof file->path)
        return ENAMETOOLONG;
    int fd = open_above_stdio(path, O_CREAT | O_EXCL);
    if (fd < 0)
        return errno;
    struct stat status;
    int error = fstat(fd, &status) ? errno : 0;
    close(fd);
    if (error)
        return error;

    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    *file = (struct trace_file){.device = status.st_dev,
                                .inode = status.st_ino,
                                .max_size = max_size,
                                .page_size = page_size,
                                .size = page_size,
                                .unmapped_header = *header};
    memcpy(file->path, path, strlen(path) + 1);
    memcpy(file->unmapped_header.magic, TRACE_MAGIC, sizeof header->magic);
    file->unmapped_header.major = TRACE_MAJOR;
    file->unmapped_header.minor = TRACE_MINOR;

    void *mapping = MAP_FAILED;
    error = store(file, 0, &file->unmapped_header, sizeof *header, &mapping);
    if (error)
        unlink(path);
    file->header = error || mapping == MAP_FAILED ? &file->unmapped_header : mapping;
    return error;
}

bool trace_file_extend(struct trace_file *file, uint32_t size, struct trace_extent *extent)
{
    size = (uint32_t)((size + file->page_size - 1) / file->page_size * file->page_size);
    uint64_t offset = atomic_load(&file->size);
    do {
        if ((offset & CLOSED) || atomic_load(&file->error))
            return false;
        if (offset + size > file->max_size) {
            stop(file, EOVERFLOW);
            return false;
        }
    } while (!atomic_compare_exchange_weak(&file->size, &offset, offset + size));

    void *bytes = MAP_FAILED;
    int error = store(file, offset, NULL, size, &bytes);
    bool mapped = bytes != MAP_FAILED;
    // One stall, which the trace records, instead of a page fault every hundred calls.
    if (mapped && !error)
        madvise(bytes, size, MADV_POPULATE_WRITE);
    if (!error && !mapped)
        bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (error || bytes == MAP_FAILED) {
        stop(file, error ? error : ENOMEM);
        return false;
    }
    *extent = (struct trace_extent){bytes, offset, size, mapped};
    return true;
}

void trace_file_write_through(struct trace_file *file, const struct trace_extent *extent,
                              const void *bytes, size_t size)
{
    uint64_t offset = extent->offset + (uint64_t)((const char *)bytes - extent->bytes);
    int error = atomic_load(&file->error) ? 0 : store(file, offset, bytes, size, NULL);
    if (error)
        stop(file, error);
}

void trace_extent_release(struct trace_extent *extent)
{
    if (extent->bytes)
        munmap(extent->bytes, extent->size);
    *extent = (struct trace_extent){0};
}

void trace_file_count_loss(struct trace_file *file)
{
    if (!trace_file_is_closed(file))
        __atomic_fetch_add(&file->header->lost_records, 1, __ATOMIC_RELAXED);
}

// A thread that was given space may never run again to write it, and a file shorter than its header
// says would be taken for a cut one. No writer goes past `size`, so this never shortens the file.
static void lengthen(struct trace_file *file, uint64_t size)
{
    struct stat status;
    int fd = atomic_load(&file->error) ? -1 : reopen(file, &status);
    if (fd < 0)
        return;
    if ((uint64_t)status.st_size < size) {
        if (!within_size_limit(size))
            stop(file, EFBIG);
        else if (TEMP_FAILURE_RETRY(ftruncate(fd, (off_t)size)))
            stop(file, errno);
    }
    close(fd);
}

void trace_file_close(struct trace_file *file, uint64_t end_ns)
{
    uint64_t size = atomic_fetch_or(&file->size, CLOSED) & ~CLOSED;
    lengthen(file, size);
    file->header->end_size = size;
    file->header->end_ns = end_ns;
    publish_header(file);
}

bool trace_file_is_closed(const struct trace_file *file)
{
    return atomic_load(&file->size) & CLOSED;
}

void trace_extent_detach(const struct trace_extent *extent)
{
    if (extent->mapped)
        (void)mmap(extent->bytes, extent->size, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

bool trace_file_detach(struct trace_file *file)
{
    enum {
        PATIENCE_MS = 1000
    };
    for (int waited = 0; file->changing && waited < PATIENCE_MS; waited++)
        usleep(1000);
    trace_extent_detach(&(struct trace_extent){(char *)file->header, 0, sizeof *file->header,
                                               file->header != &file->unmapped_header});
    return !file->changing;
}
