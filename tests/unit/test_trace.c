// The trace file's writer and reader, against each other and against damage.
#include <errno.h>
#include <glib.h>
#include <glib/gstdio.h>
#include <string.h>

#include "trace/reader.h"
#include "trace/writer.h"

enum {
    RECORDS = 600 // several chunks' worth
};

struct fixture {
    char *folder, *path;
    struct trace_file file;
    struct trace_writer writer;
};

struct reading {
    bool opened;
    uint32_t in_order; // records numbered 0, 1, 2 and so on
    uint32_t total;
    struct trace_reader reader;
};

static void begin(struct fixture *fixture, uint64_t max_size)
{
    g_remove(fixture->path);
    struct trace_header header = {.pid = 42};
    g_assert_cmpint(trace_file_create(&fixture->file, fixture->path, &header, max_size), ==, 0);
    fixture->writer = (struct trace_writer){.file = &fixture->file};
}

static void set_up(struct fixture *fixture, const void *unused)
{
    (void)unused;
    fixture->folder = g_dir_make_tmp("cctrace-XXXXXX", NULL);
    fixture->path = g_build_filename(fixture->folder, "t.cct", NULL);
    begin(fixture, UINT32_MAX);
}

static void tear_down(struct fixture *fixture, const void *unused)
{
    (void)unused;
    trace_extent_release(&fixture->writer.chunk);
    g_remove(fixture->path);
    g_rmdir(fixture->folder);
    g_free(fixture->path);
    g_free(fixture->folder);
}

static void write_numbered(struct fixture *fixture, uint32_t first, uint32_t end)
{
    for (uint32_t id = first; id < end; id++)
        trace_write_text(&fixture->writer, TRACE_STRING, &(struct trace_string){.id = id},
                         sizeof(struct trace_string), &"some text to cut"[id % 16]);
}

static void write_sample(struct fixture *fixture)
{
    write_numbered(fixture, 0, RECORDS);
    trace_file_close(&fixture->file, 1);
}

// Touches all that the reader promises of each record, for the sanitizers to check.
static struct reading read_back(const struct fixture *fixture)
{
    struct reading reading = {0};
    reading.opened = trace_reader_open(&reading.reader, fixture->path);
    if (!reading.opened)
        return reading;
    for (const struct trace_record *record; (record = trace_reader_next(&reading.reader));) {
        const struct trace_string *string = (const void *)record;
        reading.total++;
        if (record->kind != TRACE_STRING)
            continue;
        g_assert_cmpuint(sizeof *string + strlen(string->text), <, record->size);
        reading.in_order += string->id == reading.in_order;
    }
    trace_reader_close(&reading.reader);
    return reading;
}

static void overwrite(const struct fixture *fixture, long offset, const void *bytes, size_t size)
{
    FILE *file = fopen(fixture->path, "r+");
    g_assert_true(file && !fseek(file, offset, SEEK_SET) && fwrite(bytes, size, 1, file));
    g_assert_cmpint(fclose(file), ==, 0);
}

#define CASE(name) static void name(struct fixture *fixture, G_GNUC_UNUSED const void *unused)

CASE(round_trip)
{
    write_sample(fixture);
    struct reading reading = read_back(fixture);
    g_assert_cmpuint(reading.in_order, ==, RECORDS);
    g_assert_cmpuint(reading.total, ==, RECORDS);
    g_assert_cmpuint(reading.reader.header.pid, ==, 42);
    g_assert_cmpuint(reading.reader.header.end_size, ==, reading.reader.file_size);
    g_assert_false(reading.reader.cut || reading.reader.damaged_places);
}

CASE(readable_while_written)
{
    write_numbered(fixture, 0, 10);
    struct trace_string *half = trace_writer_reserve(&fixture->writer, 16);
    half->id = 10;
    struct reading reading = read_back(fixture);
    g_assert_cmpuint(reading.total, ==, 10);
    g_assert_false(reading.reader.header.end_ns || reading.reader.cut);
    trace_writer_commit(&fixture->writer, TRACE_STRING, 16);
    g_assert_cmpuint(read_back(fixture).in_order, ==, 11);
}

CASE(cut_at_every_byte)
{
    write_sample(fixture);
    uint32_t before = RECORDS;
    for (off_t size = (off_t)fixture->file.header->end_size - 1; size >= 0; size--) {
        g_assert_cmpint(truncate(fixture->path, size), ==, 0);
        struct reading reading = read_back(fixture);
        g_assert_cmpint(reading.opened, ==, size >= (off_t)sizeof(struct trace_header));
        g_assert_true(reading.opened ? reading.reader.cut : reading.reader.error[0]);
        g_assert_cmpuint(reading.reader.damaged_places, ==, 0);
        g_assert_cmpuint(reading.in_order, ==, reading.total);
        g_assert_cmpuint(before - reading.total, <=, 1);
        before = reading.total;
    }
    g_assert_cmpuint(before, ==, 0);
}

CASE(damage_stays_in_its_chunk)
{
    write_sample(fixture);
    g_autofree char *bytes = NULL;
    g_assert_true(g_file_get_contents(fixture->path, &bytes, NULL, NULL));
    const long first = (long)fixture->file.page_size;
    for (long offset = first; offset < first + 512; offset++) {
        overwrite(fixture, offset, &(char){(char)~bytes[offset]}, 1);
        // No record here is shorter than 16 bytes.
        g_assert_cmpint(read_back(fixture).total, >=, RECORDS - first / 16);
        overwrite(fixture, offset, &bytes[offset], 1);
    }
    overwrite(fixture, first, "junk", 4);
    g_assert_cmpuint(read_back(fixture).reader.damaged_places, ==, 1);
}

CASE(later_minor_version)
{
    const uint64_t grown[8] = {0};
    write_numbered(fixture, 0, 1);
    trace_write(&fixture->writer, 999, grown, sizeof grown);
    trace_write(&fixture->writer, TRACE_DROPPED, grown, sizeof grown);
    write_numbered(fixture, 1, 2);
    fixture->file.header->minor++;
    struct reading reading = read_back(fixture);
    g_assert_cmpuint(reading.in_order, ==, 2);
    g_assert_cmpuint(reading.total, ==, 3);
    g_assert_cmpuint(reading.reader.unknown_records, ==, 1);
    g_assert_cmpuint(reading.reader.damaged_places, ==, 0);
}

CASE(later_major_version)
{
    fixture->file.header->major = 7;
    struct reading reading = read_back(fixture);
    g_assert_false(reading.opened);
    g_assert_cmpstr(
        reading.reader.error, ==,
        "the trace has format version 7 and this cctrace reads version 1; use a newer cctrace");
}

CASE(malformed_records)
{
    const struct trace_stack deep = {.depth = 1};
    const char unterminated[16] = "....id..no end..";
    trace_write(&fixture->writer, TRACE_STACK, &deep, sizeof deep);
    trace_write(&fixture->writer, TRACE_STRING, unterminated, sizeof unterminated);
    trace_write(&fixture->writer, TRACE_KERNEL, &deep, sizeof deep);
    write_numbered(fixture, 0, 1);
    struct reading reading = read_back(fixture);
    g_assert_cmpuint(reading.total, ==, 1);
    g_assert_cmpuint(reading.reader.damaged_places, ==, 3);
}

CASE(short_call_is_made_whole)
{
    trace_write(&fixture->writer, TRACE_CALL, &(struct trace_call){.flags = 5},
                TRACE_CALL_SHORT_SIZE);
    write_numbered(fixture, 0, 3);
    struct trace_reader reader;
    g_assert_true(trace_reader_open(&reader, fixture->path));
    const struct trace_call *call = (const void *)trace_reader_next(&reader);
    g_assert_true(call->flags == 5 && !call->object && !call->source && !call->amount);
    trace_reader_close(&reader);
}

CASE(chunk_that_was_never_begun)
{
    struct trace_extent abandoned;
    g_assert_true(trace_file_extend(&fixture->file, 3 * TRACE_BLOCK, &abandoned));
    trace_extent_release(&abandoned);
    write_sample(fixture);
    struct reading reading = read_back(fixture);
    g_assert_cmpuint(reading.in_order, ==, RECORDS);
    g_assert_cmpuint(reading.reader.damaged_places, ==, 0);
}

CASE(size_limit_counts_each_loss)
{
    begin(fixture, 2 * fixture->file.page_size);
    write_numbered(fixture, 0, 100000);
    trace_file_close(&fixture->file, 1);
    struct reading reading = read_back(fixture);
    g_assert_cmpuint(reading.in_order, >, 0);
    g_assert_cmpuint(reading.in_order + reading.reader.header.lost_records, ==, 100000);
    g_assert_cmpuint(reading.reader.header.stop_errno, ==, EOVERFLOW);
}

CASE(never_overwrites)
{
    write_sample(fixture);
    struct trace_file other;
    g_assert_cmpint(trace_file_create(&other, fixture->path, &(struct trace_header){0}, 1), ==,
                    EEXIST);
    g_assert_cmpuint(read_back(fixture).in_order, ==, RECORDS);
}

// cctrace(5) gives these, and traces of version 1 depend on them.
static void layout(void)
{
#define SIZE(name, bytes) g_assert_cmpuint(sizeof(struct trace_##name), ==, bytes)
    SIZE(header, 72);
    SIZE(fact, 8);
    SIZE(string, 8);
    SIZE(module, 72);
    SIZE(stack, 16);
    SIZE(thread, 48);
    SIZE(interval, 24);
    SIZE(call, 72);
    SIZE(range, 32);
    SIZE(shape, 40);
    SIZE(kernel, 48);
    SIZE(transfer, 48);
    SIZE(stream, 24);
    SIZE(context, 24);
    SIZE(device, 72);
    SIZE(link, 40);
    SIZE(overhead, 32);
    SIZE(dropped, 16);
    g_assert_cmpuint(offsetof(struct trace_call, object), ==, TRACE_CALL_SHORT_SIZE);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
#define ADD(name) g_test_add("/trace/" #name, struct fixture, NULL, set_up, name, tear_down)
    ADD(round_trip);
    ADD(readable_while_written);
    ADD(cut_at_every_byte);
    ADD(damage_stays_in_its_chunk);
    ADD(later_minor_version);
    ADD(later_major_version);
    ADD(malformed_records);
    ADD(short_call_is_made_whole);
    ADD(chunk_that_was_never_begun);
    ADD(size_limit_counts_each_loss);
    ADD(never_overwrites);
    g_test_add_func("/trace/layout", layout);
    return g_test_run();
}
