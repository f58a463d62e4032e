// Instructions are searched for rather than decoded. A chance match would also have to point at
// one of a few strings, or back at its own function.
#include "analyzer/symbols/clues.h"

#include <gelf.h>

enum {
    LARGEST_FUNCTION = 1 << 16,
    LARGEST_FORWARDER = 256,
    LONGEST_LITERAL = 64,
    CHECK_SIZE = 64,    // bytes of code in which a call's result is checked
    CALLBACK_CALLS = 3, // through pointers; the fewest with which cudart notifies a profiler
};

// The messages of Thrust's exceptions. Short pieces of Thrust are often inlined into the user's
// functions, so they identify only a function that is too small to hold anything else.
static const struct message {
    const char *prefix, *function;
    uint64_t largest;
} thrust_messages[] = {
    {"after reduction step", "thrust::reduce", 8192},
    {"reduce failed", "thrust::reduce", 8192},
    {"reduce_by_key failed", "thrust::reduce_by_key", 8192},
    {"extrema failed", "thrust::extrema", 8192},
    {"after dispatching inclusive_scan", "thrust::inclusive_scan", 8192},
    {"after dispatching exclusive_scan", "thrust::exclusive_scan", 8192},
    {"radix_sort: failed", "thrust::sort", 8192},
    {"merge_sort: failed", "thrust::sort", 8192},
    {"smart_sort: failed", "thrust::sort", 8192},
    {"merge: failed", "thrust::merge", 8192},
    {"copy_if failed", "thrust::copy_if", 8192},
    {"partition failed", "thrust::partition", 8192},
    {"unique: failed", "thrust::unique", 8192},
    {"unique_by_key: failed", "thrust::unique_by_key", 8192},
    {"set_operations failed", "thrust::set_operations", 8192},
    {"transform: failed", "thrust::transform", 2048},
    {"parallel_for failed", "thrust::for_each", 2048},
    {"parallel_for: failed", "thrust::for_each", 2048},
    {"__copy::", "thrust::trivial_copy", 512},
    {"trivial_device_copy", "thrust::trivial_copy", 512},
    {"CUDA free failed", "thrust::device_free", 256},
    {"device free failed", "thrust::device_free", 256},
};

struct range {
    uint64_t start, end;
};

struct code {
    const uint8_t *file;
    uint64_t entry_address;
    GArray *segments;
    uint64_t index_address; // of .eh_frame_hdr, which lists every function, stripped or not
    uint32_t function_count;
    GHashTable *clues; // by the start of the function
};

static const uint8_t *bytes_at(const struct code *code, uint64_t address, uint64_t size)
{
    for (guint i = 0; i < code->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(code->segments, GElf_Phdr, i);
        uint64_t offset = address - segment->p_vaddr;
        if (offset < segment->p_filesz && size <= segment->p_filesz - offset)
            return code->file + segment->p_offset + offset;
    }
    return NULL;
}

static uint64_t displaced(uint64_t base, const uint8_t *displacement)
{
    int32_t value;
    memcpy(&value, displacement, sizeof value);
    return base + (uint64_t)(int64_t)value;
}

static const uint8_t index_encodings[] = {1, 0x1b, 0x03, 0x3b}; // the ones that linkers write
enum {
    INDEX_HEAD = 12,
    INDEX_ROW = 8
};

static bool read_layout(struct code *code, Elf *elf)
{
    size_t size;
    GElf_Ehdr header;
    code->file = (const uint8_t *)elf_rawfile(elf, &size);
    if (!code->file || !gelf_getehdr(elf, &header) || header.e_machine != EM_X86_64)
        return false;
    code->entry_address = header.e_entry;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME)
            code->index_address = segment.p_vaddr;
        if (segment.p_type == PT_LOAD && segment.p_offset <= size &&
            segment.p_filesz <= size - segment.p_offset)
            g_array_append_val(code->segments, segment);
    }
    const uint8_t *head = bytes_at(code, code->index_address, INDEX_HEAD);
    if (!head || memcmp(head, index_encodings, sizeof index_encodings) != 0)
        return false;
    memcpy(&code->function_count, head + INDEX_HEAD - 4, sizeof code->function_count);
    return bytes_at(code, code->index_address,
                    INDEX_HEAD + (uint64_t)code->function_count * INDEX_ROW);
}

// Empty unless the address lies in a function whose bytes can be read.
static struct range function_at(const struct code *code, uint64_t address)
{
    const uint8_t *rows = bytes_at(code, code->index_address, INDEX_HEAD) + INDEX_HEAD;
    struct range range = {0};
    for (size_t low = 0, high = code->function_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        uint64_t start = displaced(code->index_address, rows + middle * INDEX_ROW);
        if (start <= address) {
            range.start = start;
            low = middle + 1;
        } else {
            range.end = start;
            high = middle;
        }
    }
    uint64_t size = range.end - range.start;
    bool usable = range.start && size <= LARGEST_FUNCTION && bytes_at(code, range.start, size);
    return usable ? range : (struct range){0};
}

// An opcode, under a mask, that a 32-bit displacement follows.
struct instruction {
    size_t length;
    uint8_t opcode[3], mask[3];
};
static const struct instruction load_address = {3, {0x48, 0x8d, 0x05}, {0xfb, 0xff, 0xc7}};
static const struct instruction call_or_jump = {1, {0xe8}, {0xfe}};
static const struct instruction branch = {2, {0x0f, 0x80}, {0xff, 0xf0}};

// Gives the target of the next such instruction, and moves the range's start past it.
static bool next_target(const struct code *code, struct range *rest,
                        const struct instruction *instruction, uint64_t *target)
{
    size_t length = instruction->length + sizeof(int32_t);
    const uint8_t *bytes = bytes_at(code, rest->start, rest->end - rest->start);
    for (; bytes && rest->end - rest->start >= length; bytes++, rest->start++) {
        size_t i = 0;
        while (i < instruction->length &&
               (bytes[i] & instruction->mask[i]) == instruction->opcode[i])
            i++;
        if (i == instruction->length) {
            *target = displaced(rest->start++ + length, bytes + i);
            return true;
        }
    }
    return false;
}

static const char *next_literal(const struct code *code, struct range *rest)
{
    for (uint64_t target; next_target(code, rest, &load_address, &target);) {
        const uint8_t *text = bytes_at(code, target, LONGEST_LITERAL);
        if (text && memchr(text, 0, LONGEST_LITERAL))
            return (const char *)text;
    }
    return NULL;
}

// Each entry point of cudart passes its own name to a profiler's callbacks.
static const char *runtime_entry_name(const struct code *code, struct range function)
{
    const uint8_t *bytes = bytes_at(code, function.start, function.end - function.start);
    unsigned pointer_calls = 0;
    for (size_t i = 0; i + 1 < function.end - function.start; i++)
        pointer_calls += bytes[i] == 0xff && (bytes[i + 1] & 0xf8) == 0x50;
    const char *name = NULL;
    for (const char *text;
         pointer_calls >= CALLBACK_CALLS && (text = next_literal(code, &function));) {
        if (g_regex_match_simple("^cuda[A-Z]\\w+$", text, G_REGEX_RAW, 0))
            name = text;
        else if (strchr(text, '%') || strstr(text, ".c"))
            return NULL; // the user's own error check: a format, or __FILE__
    }
    return name;
}

static const struct message *message_for(const char *text)
{
    for (size_t i = 0; text && i < G_N_ELEMENTS(thrust_messages); i++)
        if (g_str_has_prefix(text, thrust_messages[i].prefix))
            return &thrust_messages[i];
    return NULL;
}

// Algorithms come before the copies and frees that they contain.
static const struct message *first_message(const struct code *code, struct range part,
                                           const struct message *best)
{
    for (const char *text; (text = next_literal(code, &part));) {
        const struct message *message = message_for(text);
        if (message && (!best || message < best))
            best = message;
    }
    return best;
}

static const char *thrust_function_name(const struct code *code, struct range function)
{
    const struct message *best = first_message(code, function, NULL);
    // GCC moves the paths that throw into a function of their own.
    struct range rest = function, cold = {0};
    for (uint64_t target; next_target(code, &rest, &branch, &target);) {
        struct range part = function_at(code, target);
        if (part.start && part.start != function.start && part.start != cold.start) {
            cold = part;
            best = first_message(code, cold, best);
        }
    }
    return best && function.end - function.start <= best->largest ? best->function : NULL;
}

static void set_clue(struct code *code, struct range function, const char *clue)
{
    g_hash_table_insert(code->clues, GSIZE_TO_POINTER(function.start), (char *)clue);
}

// Marks the short functions by which `address` leads to `stub`, and the stub itself.
static bool mark_way_to_stub(struct code *code, uint64_t address, struct range stub, int steps)
{
    struct range function = function_at(code, address), rest = function;
    bool leads = address == stub.start;
    if (!leads && steps && function.start == address && function.end - address <= LARGEST_FORWARDER)
        for (uint64_t target; !leads && next_target(code, &rest, &call_or_jump, &target);)
            leads = mark_way_to_stub(code, target, stub, steps - 1);
    if (leads)
        set_clue(code, function, "__device_stub__");
    return leads;
}

// A stub names its kernel by the address of the kernel's host function. That is the stub itself,
// or leads to it, for a template by way of a wrapper.
static bool mark_stub(struct code *code, struct range function)
{
    struct range rest = function;
    for (uint64_t target; next_target(code, &rest, &load_address, &target);)
        if (mark_way_to_stub(code, target, function, 2))
            return true;
    return false;
}

static void examine(struct code *code, struct range function)
{
    if (!function.start || g_hash_table_contains(code->clues, GSIZE_TO_POINTER(function.start)) ||
        mark_stub(code, function))
        return;
    const char *name = runtime_entry_name(code, function);
    set_clue(code, function, name ? name : thrust_function_name(code, function));
}

static unsigned calls_in(const struct code *code, struct range range)
{
    unsigned calls = 0;
    for (uint64_t target; next_target(code, &range, &call_or_jump, &target);)
        calls += bytes_at(code, target, 1) != NULL;
    return calls;
}

// Inlined Thrust still checks each call at once: it passes its message to a function that throws,
// or branches to code that does. Thrust's own wait and cudaGetLastError may come in between.
static const struct message *message_after(const struct code *code, uint64_t return_address)
{
    struct range window = {return_address, return_address + CHECK_SIZE}, rest = window;
    const struct message *message = message_for(next_literal(code, &rest));
    if (message && calls_in(code, (struct range){window.start, rest.start}) <= 1)
        return message;
    rest = window;
    uint64_t target;
    if (!next_target(code, &rest, &branch, &target) ||
        calls_in(code, (struct range){window.start, rest.start}) > 2)
        return NULL;
    return message_for(next_literal(code, &(struct range){target, target + CHECK_SIZE}));
}

static uint64_t offset_of(const struct image *image, guint index)
{
    return ((const struct location *)image->locations->pdata[index])->offset;
}

static const char *clue_for(struct symbols *symbols, const struct code *code,
                            const struct frame *frame, uint64_t offset)
{
    const char *clue =
        g_hash_table_lookup(code->clues, GSIZE_TO_POINTER(function_at(code, offset).start));
    if (clue && !frame->function)
        return symbols_keep(symbols, clue);
    const struct message *message = frame->file ? NULL : message_after(code, offset + 1);
    g_autofree char *inlined = message ? g_strconcat(CLUE_INLINED, message->function, NULL) : NULL;
    return symbols_keep(symbols, inlined);
}

void clues_add(struct symbols *symbols, Elf *elf, const struct image *image, GArray **frames)
{
    g_autoptr(GArray) segments = g_array_new(false, false, sizeof(GElf_Phdr));
    g_autoptr(GHashTable) clues = g_hash_table_new(NULL, NULL);
    struct code code = {.segments = segments, .clues = clues};
    if (!elf || !read_layout(&code, elf))
        return;
    // Whatever is inlined into main, it is the user's. The entry point passes its address on.
    struct range entry = function_at(&code, code.entry_address);
    for (uint64_t target; next_target(&code, &entry, &load_address, &target);)
        set_clue(&code, function_at(&code, target), NULL);

    for (guint i = 0; i < image->locations->len; i++)
        if (!g_array_index(frames[i], struct frame, 0).function)
            examine(&code, function_at(&code, offset_of(image, i)));
    for (guint i = 0; i < image->locations->len; i++) {
        struct frame *frame = &g_array_index(frames[i], struct frame, 0);
        frame->clue = clue_for(symbols, &code, frame, offset_of(image, i));
    }
}
