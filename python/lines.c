#include "python/lines.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "python/unicode.h"
#include "recorder/call_path.h"
#include "recorder/intern.h"
#include "recorder/settings.h"
#include "recorder/thread.h"

enum {
    CODE_IS_FUNCTION = 0x1,
    CODE_IS_GENERATOR = 0x20 | 0x80 | 0x200,
    BYTES_START = 16, // after the header: the size and the hash
    LARGEST_LINE_TABLE = 1 << 26,
    HASHED_BYTES = 256,
    USES_BETWEEN_CHECKS = 32,
};

static const struct {
    const char *file, *function;
} backward_runners[] = {
    {"/torch/autograd/graph.py", "_engine_run_backward"},
    {"/torch/autograd/__init__.py", "backward"},
    {"/torch/autograd/__init__.py", "grad"},
};

struct code {
    const struct interpreter *interpreter;
    const struct python_layout *layout;
    struct python_memory *memory;
    uintptr_t place;
};

static uint64_t word_at(const struct code *code, uint8_t field)
{
    return python_read_word(code->memory, code->place + field);
}

static int32_t int_at(const struct code *code, uint8_t field)
{
    return python_read_int(code->memory, code->place + field);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

// Empty if the field holds no object.
static struct line_table find_line_table(const struct code *code)
{
    uintptr_t bytes = word_at(code, code->layout->code.line_table);
    struct line_table table = {code->layout->line_table, code->memory};
    if (python_may_be_pointer(bytes)) {
        uint64_t size = python_read_word(code->memory, bytes + code->layout->header);
        table.next = bytes + code->layout->header + BYTES_START;
        table.end = table.next + (size <= LARGEST_LINE_TABLE ? size : 0);
    }
    return table;
}

static uint64_t hash_tail(const struct code *code, uint64_t hash, uintptr_t start, uintptr_t end)
{
    hash = mix(hash, end - start);
    uintptr_t at = end - start > HASHED_BYTES ? end - HASHED_BYTES : start;
    for (; at + sizeof hash <= end; at += sizeof hash)
        hash = mix(hash, python_read_word(code->memory, at));
    for (; at < end; at++)
        hash = mix(hash, python_read_byte(code->memory, at));
    return hash;
}

__attribute__((noinline)) static uint16_t hash_contents(const struct code *code)
{
    struct line_table table = find_line_table(code);
    uint64_t hash = hash_tail(code, 0, table.next, table.end);
    const uint8_t fields[] = {code->layout->code.file, code->layout->code.name};
    for (size_t i = 0; i < sizeof fields; i++) {
        struct python_string string =
            unicode_find(code->interpreter, code->memory, word_at(code, fields[i]));
        hash = hash_tail(code, hash, string.start, string.end);
    }
    return (uint16_t)hash;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

static uint8_t find_traits(const struct lines *lines, const struct code *code, int32_t offset)
{
    const struct python_layout *layout = code->layout;
    int32_t flags = int_at(code, layout->code.flags);
    uintptr_t bytecode = layout->frame.owner
                             ? code->place + layout->code.bytecode
                             : word_at(code, layout->code.bytecode) + layout->header + BYTES_START;
    uint8_t opcode = python_read_byte(code->memory, bytecode + (uintptr_t)offset), traits = 0;
    if (memchr(layout->return_opcodes, opcode, sizeof layout->return_opcodes))
        traits |= LINE_RETURNS;
    if (flags & CODE_IS_GENERATOR)
        traits |= LINE_IN_GENERATOR;
    if (!(flags & CODE_IS_FUNCTION) || *lines->file == '<')
        traits |= LINE_IS_TRANSIENT;
    for (size_t i = 0; i < sizeof backward_runners / sizeof *backward_runners; i++)
        if (ends_with(lines->file, backward_runners[i].file) &&
            !strcmp(lines->function, backward_runners[i].function))
            traits |= LINE_RUNS_BACKWARD;
    return traits;
}

// A trace's relative paths start from the first directory, which the program may have left.
static const char *locate_file(struct lines *lines)
{
    if (*lines->file == '/' || *lines->file == '<')
        return lines->file;
    int saved_errno = errno;
    snprintf(lines->path, sizeof lines->path, "%s/%s", settings.directory, lines->file);
    bool has_moved =
        access(lines->path, F_OK) && !access(lines->file, F_OK) && getcwd(lines->path, PATH_MAX);
    errno = saved_errno;
    if (!has_moved)
        return lines->file;
    snprintf(lines->path + strlen(lines->path), PATH_MAX + 1, "/%s", lines->file);
    return lines->path;
}

static uint32_t record_line(struct lines *lines, int64_t number)
{
    struct trace_python_line record = {.file = intern_string(locate_file(lines)),
                                       .function = intern_string(lines->function),
                                       .line = number > 0 ? (uint32_t)number : 0};
    record.id = intern(&record, sizeof record, TRACE_PYTHON_LINE);
    if (!intern_is_written(record.id)) {
        thread_record(TRACE_PYTHON_LINE, &record, sizeof record, NULL);
        intern_mark_written(record.id);
    }
    return record.id;
}

// Frames that have not begun are left out, as are the interpreter's own, which never do.
static bool has_begun(const struct code *code, int32_t offset)
{
    uint8_t field = code->layout->code.first_traceable;
    return offset >= 0 && (!field || offset / 2 >= int_at(code, field));
}

static struct line *slot_of(struct lines *lines, uint64_t key)
{
    size_t slot = (key >> 1) % LINES_SLOTS;
    while (lines->slots[slot].key != key && lines->slots[slot].key)
        slot = (slot + 1) % LINES_SLOTS;
    return &lines->slots[slot];
}

OFF_THE_CALL_PATH static void forget(struct lines *lines)
{
    if (lines->count)
        memset(lines->slots, 0, sizeof lines->slots);
    lines->count = 0;
    lines->trace = session.file;
}

OFF_THE_CALL_PATH static const struct line *learn(struct lines *lines, const struct code *code,
                                                  int32_t offset, uint64_t key)
{
    const struct python_layout *layout = code->layout;
    if (word_at(code, layout->header - sizeof(uintptr_t)) != code->interpreter->code_type)
        return NULL;
    struct line line = {.key = key, .contents = hash_contents(code)};
    if (has_begun(code, offset)) {
        if (layout->frame.owner && (uint64_t)offset / 2 >= word_at(code, layout->header))
            return NULL;
        unicode_copy(code->interpreter, code->memory, word_at(code, layout->code.file), lines->file,
                     sizeof lines->file);
        unicode_copy(code->interpreter, code->memory, word_at(code, layout->code.name),
                     lines->function, sizeof lines->function);
        line.traits = find_traits(lines, code, offset);
        int64_t number = int_at(code, layout->code.first_line) +
                         line_table_find(find_line_table(code), (uint64_t)offset);
        if (!python_memory_has_failed(code->memory))
            line.id = record_line(lines, number);
    }
    if (python_memory_has_failed(code->memory))
        return NULL;
    if (lines->count >= LINES_SLOTS / 2)
        forget(lines);
    struct line *slot = slot_of(lines, key);
    lines->count += !slot->key;
    *slot = line;
    return slot;
}

// Without a version, code that is freed can be replaced by other code with all its parts at the
// same addresses. Only their contents tell, and those cost too much to read every time.
static bool is_current(struct line *line, const struct code *code)
{
    bool is_due = (line->traits & LINE_IS_TRANSIENT) || line->uses < USES_BETWEEN_CHECKS ||
                  line->uses % USES_BETWEEN_CHECKS == 0;
    line->uses = line->uses == UINT8_MAX ? USES_BETWEEN_CHECKS : line->uses + 1;
    return !is_due || line->contents == hash_contents(code);
}

const struct line *lines_find(struct lines *lines, const struct interpreter *interpreter,
                              struct python_memory *memory, const struct python_frame *frame)
{
    const struct python_layout *layout = interpreter->layout;
    struct code code = {interpreter, layout, memory, frame->code};
    uint32_t version = layout->code.version ? (uint32_t)int_at(&code, layout->code.version) : 0;
    uint64_t key = mix(mix(0, frame->code), (uint64_t)version << 32 | (uint32_t)frame->offset);
    key = mix(key, word_at(&code, layout->code.file));
    if (!version) {
        key = mix(key, word_at(&code, layout->code.name));
        key = mix(key, word_at(&code, layout->code.line_table));
        key = mix(key, (uint32_t)int_at(&code, layout->code.first_line));
    }
    key |= 1;
    if (lines->trace != session.file)
        forget(lines);
    struct line *line = slot_of(lines, key);
    if (line->key && (version || is_current(line, &code)))
        return line;
    return learn(lines, &code, frame->offset, key);
}
