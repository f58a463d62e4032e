// What each rewrite does to a step, and which steps it leaves alone.
#include "analyzer/causes/support/rewrites.h"
#include "analyzer/memory/memory.h"
#include "analyzer/replay/prepare.h"
#include "tests/unit/rewrites.h"
#include "tests/unit/scripted.h"

enum {
    A = MOST_CONTEXTS,
    B,
    MEGABYTE = 1 << 20
};

struct fixture {
    const struct rewrite *rewrite;
    struct script *script;
    struct analysis *analysis;
    struct model *model;
    struct excerpt *excerpt;
    struct memory *memory;
    struct program *program;
};

// A test may then change the model, for what a script cannot say.
static struct model *load(struct fixture *fixture)
{
    if (!fixture->analysis) {
        ADD(fixture->script, cudaDeviceSynchronize, .line = 99);
        fixture->analysis = run_and_analyse(fixture->script);
        fixture->model = (struct model *)analysis_model(fixture->analysis);
    }
    return fixture->model;
}

static struct call *call_at(struct fixture *fixture, uint32_t command)
{
    // Loading adds a command, which may move the others.
    const struct model *model = load(fixture);
    return (struct call *)call_of(model, script_at(fixture->script, command));
}

static uint32_t step_of(struct fixture *fixture, uint32_t command)
{
    const struct call *call = call_at(fixture, command);
    if (!fixture->program) {
        fixture->excerpt =
            excerpt_new(fixture->model, analysis_program(fixture->analysis)->excerpt->loops, false);
        fixture->memory = memory_new(fixture->excerpt);
        fixture->program = program_new(fixture->excerpt, fixture->memory);
    }
    return (uint32_t)(call - fixture->program->calls);
}

static struct action before(struct fixture *fixture, uint32_t command)
{
    uint32_t step = step_of(fixture, command);
    return action_of(fixture->program, step, SCENARIO_AS_TRACED);
}

static struct action rewrite_in(struct fixture *fixture, uint32_t command, enum zone zone,
                                struct action action)
{
    uint32_t step = step_of(fixture, command);
    g_autoptr(GArray) edits = g_array_new(false, false, sizeof(struct edit));
    g_array_append_val(edits, ((struct edit){model_site(fixture->model, call_at(fixture, command)),
                                             zone, fixture->rewrite}));
    struct edit_table *table = edit_table_new(fixture->program, edits);
    edit_table_apply(table, step, &action);
    edit_table_free(table);
    return action;
}

static struct action after(struct fixture *fixture, uint32_t command)
{
    return rewrite_in(fixture, command, ZONE_BOTH, before(fixture, command));
}

static void assert_unchanged(struct fixture *fixture, uint32_t command)
{
    struct action was = before(fixture, command), is = after(fixture, command);
    g_assert_false(is.removed);
    g_assert_true(is.wait == was.wait && is.stream == was.stream && is.queue == was.queue);
    g_assert_true(is.cost == was.cost && is.tail == was.tail && is.work == was.work);
}

#define CALL(name, ...) ADD(fixture->script, name, __VA_ARGS__)
#define KERNEL(on, at, ...) \
    CALL(cudaLaunchKernel, .stream = on, .line = at, .work = MS, __VA_ARGS__)
#define DOWNLOAD(name, on, at, address, ...)                                     \
    CALL(name, .stream = on, .line = at, .work = 4 * MS, .bytes = 20 * MEGABYTE, \
         .detail = TRACE_DEVICE_TO_HOST, .object = (address)*32 * MEGABYTE, __VA_ARGS__)

struct two_waits {
    uint32_t needless, needed;
};

static struct two_waits add_two_waits(struct fixture *fixture)
{
    KERNEL(A, 1);
    uint32_t needless = CALL(cudaStreamSynchronize, .stream = A, .line = 2);
    DOWNLOAD(cudaMemcpyAsync, A, 3, 1);
    return (struct two_waits){needless, CALL(cudaStreamSynchronize, .stream = A, .line = 4)};
}

static void test_drop_wait(struct fixture *fixture)
{
    struct two_waits waits = add_two_waits(fixture);
    CALL(cudaMemsetAsync, .stream = A, .line = 5, .work = MS, .bytes = MEGABYTE);
    uint32_t ordering = CALL(cudaStreamSynchronize, .stream = A, .line = 6);
    KERNEL(B, 7);
    struct action dropped = after(fixture, waits.needless);
    g_assert_true(dropped.wait == WAIT_NONE && !dropped.cost && !dropped.tail &&
                  !dropped.leaves_barrier);
    assert_unchanged(fixture, waits.needed);
    g_assert_true(after(fixture, ordering).leaves_barrier);

    // A wait that went on long after the GPU's work was for something else.
    fixture->program->steps[step_of(fixture, waits.needless)].tail = 5 * MS;
    assert_unchanged(fixture, waits.needless);
    fixture->program->steps[step_of(fixture, waits.needless)].tail = 500 * US;
    g_assert_cmpfloat(after(fixture, waits.needless).tail, ==, 500 * US);
}

static void test_do_on_host(struct fixture *fixture)
{
    KERNEL(A, 1);
    uint32_t within =
        CALL(cudaMemcpy, .line = 2, .work = US, .bytes = 8, .detail = TRACE_HOST_TO_HOST);
    uint32_t download = DOWNLOAD(cudaMemcpy, 0, 3, 1);
    g_assert_true(before(fixture, within).is_work && before(fixture, within).wait == WAIT_OWN_END);
    struct action moved = after(fixture, within);
    g_assert_true(!moved.is_work && moved.wait == WAIT_NONE);
    assert_unchanged(fixture, download);
}

static void test_defer_wait(struct fixture *fixture)
{
    struct two_waits waits = add_two_waits(fixture);
    uint32_t copy = DOWNLOAD(cudaMemcpy, 0, 5, 2, .pageable = true);
    g_assert_cmpint(after(fixture, waits.needed).wait, ==, WAIT_NONE);
    g_assert_cmpint(after(fixture, copy).wait, ==, WAIT_NONE);
    g_assert_false(after(fixture, copy).staged);
    g_assert_cmpint(
        rewrite_in(fixture, waits.needed, ZONE_OUTSIDE, before(fixture, waits.needed)).wait, ==,
        WAIT_STREAM);
}

static void test_pin_copy(struct fixture *fixture)
{
    uint32_t async = 0;
    for (int i = 1; i <= 3; i++)
        async = DOWNLOAD(cudaMemcpyAsync, A, 1, i, .pageable = true);
    uint32_t blocking = DOWNLOAD(cudaMemcpy, 0, 2, 4, .pageable = true), kernel = KERNEL(A, 3);
    struct action pinned = after(fixture, async);
    g_assert_cmpfloat_with_epsilon(pinned.work, 20.0 * MEGABYTE / 50, 2 * US);
    g_assert_true(pinned.wait == WAIT_NONE && pinned.lane == LANE_DOWNLOADS);
    g_assert_cmpint(after(fixture, blocking).wait, ==, WAIT_OWN_END);
    g_assert_cmpfloat(after(fixture, blocking).work, ==, pinned.work);
    assert_unchanged(fixture, kernel);
}

static void test_read_from_cache(struct fixture *fixture)
{
    enum {
        LONG,
        SHORT,
        PINNED,
        UNREAD,
        KINDS
    };
    fixture->script->sight = SEES_ALL;
    uint32_t readers[KINDS];
    for (uint32_t i = 0; i < 4 * KINDS; i++) {
        uint32_t kind = i % KINDS, block = FIRST_HOST_BLOCK + kind;
        DOWNLOAD(cudaMemcpy, 0, 2 + 2 * kind, block, .pageable = kind != PINNED);
        readers[kind] = KERNEL(0, 3 + 2 * kind, .gap = kind == SHORT ? MS : 10 * MS,
                               .data.touches = kind == UNREAD ? 0 : block * BLOCK_BYTES);
    }
    g_assert_cmpfloat_with_epsilon(after(fixture, readers[LONG]).gap_cut * 10 * MS,
                                   0.075 * 20 * MEGABYTE, US);
    g_assert_cmpfloat_with_epsilon(after(fixture, readers[SHORT]).gap_cut, 0.5, 0.01);
    g_assert_cmpfloat(after(fixture, readers[PINNED]).gap_cut, ==, 0);
    g_assert_cmpfloat(after(fixture, readers[UNREAD]).gap_cut, ==, 0);
    struct action worst = {SCENARIO_WORST};
    g_assert_cmpfloat(rewrite_in(fixture, readers[LONG], ZONE_BOTH, worst).gap_cut, ==, 0);
}

static void test_keep_buffer(struct fixture *fixture)
{
    uint32_t allocations[2], releases[2];
    KERNEL(A, 1);
    for (int i = 0; i < 2; i++) {
        allocations[i] = CALL(cudaMalloc, .line = 2, .object = MEGABYTE, .bytes = 8);
        releases[i] = CALL(cudaFree, .line = 3, .object = MEGABYTE);
    }
    KERNEL(A, 4);
    assert_unchanged(fixture, allocations[0]);
    g_assert_true(after(fixture, releases[0]).removed && after(fixture, allocations[1]).removed);
    assert_unchanged(fixture, releases[1]);
}

static void test_use_neighbouring_stream(struct fixture *fixture)
{
    uint32_t first = KERNEL(A, 1), user = KERNEL(0, 2);
    KERNEL(A, 3);
    uint32_t fill = CALL(cudaMemsetAsync, .line = 4, .work = US, .bytes = 8), last = KERNEL(B, 5);
    g_assert_cmpuint(after(fixture, user).stream, ==, before(fixture, first).stream);
    g_assert_cmpuint(after(fixture, fill).stream, ==, before(fixture, last).stream);
    g_assert_cmpuint(after(fixture, fill).queue, ==, NONE);
    assert_unchanged(fixture, first);
}

static void test_keep_pool(struct fixture *fixture)
{
    uint32_t kernel = KERNEL(A, 1);
    CALL(cudaFreeAsync, .stream = A, .line = 2, .object = MEGABYTE);
    uint32_t emptying = CALL(cudaDeviceSynchronize, .line = 3);
    uint32_t refilling =
        CALL(cudaMallocAsync, .stream = A, .line = 4, .object = MEGABYTE, .bytes = 8);
    KERNEL(A, 5);
    g_assert_cmpfloat(rewrite_in(fixture, emptying, ZONE_BOTH, (struct action){.tail = MS}).tail,
                      ==, 10 * US);
    g_assert_cmpfloat(rewrite_in(fixture, refilling, ZONE_BOTH, (struct action){.cost = MS}).cost,
                      ==, 10 * US);
    assert_unchanged(fixture, kernel);
}

static void test_keep_value_on_device(struct fixture *fixture)
{
    uint32_t kernel = KERNEL(A, 1), download = DOWNLOAD(cudaMemcpyAsync, A, 1, 1);
    g_assert_true(after(fixture, download).removed);
    assert_unchanged(fixture, kernel);
}

static void test_use_own_stream(struct fixture *fixture)
{
    uint32_t one = KERNEL(0, 1), other = KERNEL(0, 1, .thread = 1), placed = KERNEL(A, 1);
    g_assert_cmpuint(after(fixture, one).stream, >=, load(fixture)->stream_count);
    g_assert_cmpuint(after(fixture, other).stream, >=, fixture->model->stream_count);
    g_assert_cmpuint(after(fixture, one).stream, !=, after(fixture, other).stream);
    assert_unchanged(fixture, placed);
}

static void test_use_side_stream(struct fixture *fixture)
{
    uint32_t kernel = KERNEL(A, 1),
             callback = CALL(cudaLaunchHostFunc, .stream = A, .line = 1, .work = MS);
    KERNEL(A, 2);
    g_assert_cmpuint(after(fixture, callback).beside, ==, before(fixture, kernel).stream);
    g_assert_cmpuint(after(fixture, callback).stream, >=, fixture->model->stream_count);
    assert_unchanged(fixture, kernel);
}

static void test_seed_once(struct fixture *fixture)
{
    uint32_t kernels[3], waits[3];
    for (int i = 0; i < 3; i++) {
        kernels[i] = KERNEL(i == 1 ? B : A, 1);
        waits[i] = CALL(cudaDeviceSynchronize, .line = 1);
    }
    ((struct origin *)model_origin(load(fixture), call_at(fixture, waits[0])))->traits |=
        LIBRARY_RESEEDS;
    for (int i = 0; i < 2; i++) {
        assert_unchanged(fixture, kernels[i]);
        assert_unchanged(fixture, waits[i]);
    }
    g_assert_true(after(fixture, kernels[2]).removed && after(fixture, waits[2]).removed);
}

static void test_precompile(struct fixture *fixture)
{
    uint32_t compiling = KERNEL(A, 1, .loads_kernel = true), later = KERNEL(A, 1);
    struct load *compilation = &load(fixture)->loads[0];
    *compilation = (struct load){compilation->start, compilation->start + 3 * US, compilation->call,
                                 TRACE_OVERHEAD_JIT};
    g_assert_cmpfloat(after(fixture, compiling).cost, ==, before(fixture, compiling).cost - 3 * US);
    assert_unchanged(fixture, later);
}

static void test_launch_asynchronously(struct fixture *fixture)
{
    uint32_t kernel = KERNEL(A, 1), copy = DOWNLOAD(cudaMemcpy, 0, 1, 1);
    call_at(fixture, kernel)->wait = WAIT_OWN_END;
    g_assert_cmpint(after(fixture, kernel).wait, ==, WAIT_NONE);
    assert_unchanged(fixture, copy);
}

static void test_keep_first(struct fixture *fixture)
{
    enum {
        JOBS = 5
    };
    uint32_t made[JOBS], destroyed[JOBS], kernel = KERNEL(A, 1);
    for (int job = 0; job < JOBS; job++) {
        made[job] = CALL(cudaEventCreate, .line = 2, .object = 1);
        kernel = KERNEL(A, 3);
        destroyed[job] = CALL(cudaEventDestroy, .line = 4, .object = 1);
    }
    g_assert_true(after(fixture, made[1]).removed && after(fixture, destroyed[0]).removed);
    assert_unchanged(fixture, made[0]);
    assert_unchanged(fixture, destroyed[JOBS - 1]);
    assert_unchanged(fixture, kernel);
}

static void test_use_graph(struct fixture *fixture)
{
    uint32_t first = KERNEL(A, 1), chained = KERNEL(A, 1),
             after_host_code = KERNEL(A, 1, .gap = 300 * US);
    uint32_t copy = DOWNLOAD(cudaMemcpyAsync, A, 1, 1);
    g_assert_true(!after(fixture, chained).cost && after(fixture, chained).dependency_gap == 100);
    g_assert_cmpfloat(after(fixture, first).cost, >, 0);
    g_assert_cmpfloat(after(fixture, after_host_code).cost, >, 0);
    assert_unchanged(fixture, copy);
    g_assert_cmpfloat(
        rewrite_in(fixture, chained, ZONE_BOTH, (struct action){.cost = 5 * MS, .is_work = true})
            .cost,
        >, 4 * MS);
}

static void test_preload_kernels(struct fixture *fixture)
{
    KERNEL(A, 1);
    uint32_t first = KERNEL(B, 2, .loads_kernel = true);
    g_assert_true(before(fixture, first).loads_kernel);
    g_assert_false(after(fixture, first).loads_kernel);
    fixture->program->steps[step_of(fixture, first)].cost = 30 * MS;
    g_assert_cmpfloat(after(fixture, first).cost, <, MS);
}

static void test_use_more_queues(struct fixture *fixture)
{
    fixture->script->streams[A].channel = fixture->script->streams[B].channel = 1;
    uint32_t one = KERNEL(A, 1), other = KERNEL(B, 1);
    g_assert_cmpuint(before(fixture, one).queue, ==, before(fixture, other).queue);
    g_assert_cmpuint(after(fixture, one).queue, !=, after(fixture, other).queue);
}

static void test_merge_copies(struct fixture *fixture)
{
    enum {
        PIECES = 100,
        PIECE = 50000
    };
    uint32_t last = 0;
    for (uint32_t i = 0; i < PIECES; i++)
        last = CALL(cudaMemcpyAsync, .stream = A, .line = 1, .work = 3 * US, .bytes = PIECE,
                    .detail = TRACE_HOST_TO_DEVICE, .object = PIECE * (i + 1));
    uint32_t kernel = KERNEL(A, 2);
    uint32_t lone = CALL(cudaMemcpyAsync, .stream = A, .line = 1, .work = 3 * US, .bytes = PIECE,
                         .detail = TRACE_HOST_TO_DEVICE, .object = 8);
    g_assert_true(after(fixture, last - 1).removed && !after(fixture, last - 1).cost);
    g_assert_cmpfloat_with_epsilon(after(fixture, last).work, PIECES * PIECE / 50.0, 2 * US);
    assert_unchanged(fixture, kernel);
    assert_unchanged(fixture, lone);
}

static void test_wait_seldom(struct fixture *fixture)
{
    uint32_t waits[2 * SELDOM_PERIOD];
    for (size_t i = 0; i < G_N_ELEMENTS(waits); i++)
        waits[i] = add_two_waits(fixture).needed;
    for (size_t i = 0; i < G_N_ELEMENTS(waits); i++)
        g_assert_cmpint(after(fixture, waits[i]).wait != WAIT_NONE, ==,
                        (i + 1) % SELDOM_PERIOD == 0);
}

static void test_drop_presumed_order(struct fixture *fixture)
{
    KERNEL(A, 1, .data.kernel = "first");
    uint32_t presumed = CALL(cudaStreamSynchronize, .stream = A, .line = 2);
    KERNEL(B, 3, .data.kernel = "second");
    uint32_t for_copy = CALL(cudaStreamSynchronize, .stream = B, .line = 4);
    DOWNLOAD(cudaMemcpyAsync, A, 5, 1);
    struct action barrier = {.wait = WAIT_STREAM, .leaves_barrier = true};
    g_assert_false(rewrite_in(fixture, presumed, ZONE_BOTH, barrier).leaves_barrier);
    g_assert_true(rewrite_in(fixture, for_copy, ZONE_BOTH, barrier).leaves_barrier);
    assert_unchanged(fixture, presumed);
}

#define UPLOAD(at, buffer, value)                                                      \
    CALL(cudaMemcpyAsync, .stream = A, .line = at, .work = MS, .bytes = 20 * MEGABYTE, \
         .detail = TRACE_HOST_TO_DEVICE, .object = (buffer)*BLOCK_BYTES,               \
         .data = {.source = (FIRST_HOST_BLOCK + buffer##U) * BLOCK_BYTES, value})

static void test_upload_once(struct fixture *fixture)
{
    fixture->script->sight = SEES_ALL;
    CALL(cudaMalloc, .line = 9, .object = BLOCK_BYTES, .bytes = 3 * BLOCK_BYTES);
    uint32_t first = fixture->script->commands->len, same = 0, written = 0, changing = 0;
    for (uint32_t i = 0; i < 6; i++) {
        same = UPLOAD(2, 2, 1);
        written = UPLOAD(3, 3, 1);
        changing = UPLOAD(4, 4, 1 + i);
        KERNEL(A, 5, .data.buffers = {3 * BLOCK_BYTES});
    }
    assert_unchanged(fixture, first);
    assert_unchanged(fixture, changing);
    g_assert_true(after(fixture, same).removed);
    struct action on_device = after(fixture, written);
    g_assert_true(on_device.is_work && on_device.lane == LANE_NONE &&
                  on_device.stream == before(fixture, written).stream);
    g_assert_true(on_device.work > 20 * US && on_device.work < 100 * US);
}

static void test_download_when_read(struct fixture *fixture)
{
    fixture->script->sight = SEES_ALL;
    uint32_t unread = 0, read = 0;
    for (int i = 0; i < 4; i++) {
        unread = DOWNLOAD(cudaMemcpy, 0, 2, FIRST_HOST_BLOCK + 2U);
        read = DOWNLOAD(cudaMemcpy, 0, 3, FIRST_HOST_BLOCK + 1U);
        KERNEL(0, 4, .gap = US, .data.touches = (FIRST_HOST_BLOCK + 1U) * BLOCK_BYTES);
    }
    g_assert_true(after(fixture, unread).removed);
    assert_unchanged(fixture, read);
}

static void test_use_several_streams(struct fixture *fixture)
{
    fixture->script->sight = SEES_ALL;
    uint32_t last = 0;
    for (uint32_t i = 0; i < 24; i++)
        last = KERNEL(A, 2, .data.buffers = {(1 + i % 2) * BLOCK_BYTES});
    uint32_t unknown = KERNEL(A, 3, .data.hides_buffers = true);
    g_assert_cmpuint(after(fixture, last).stream, !=, before(fixture, last).stream);
    g_assert_cmpuint(after(fixture, last).stream, !=, after(fixture, last - 1).stream);
    g_assert_cmpuint(after(fixture, last).stream, ==, after(fixture, last - 2).stream);
    assert_unchanged(fixture, unknown);
}

static void test_select_in_one_pass(struct fixture *fixture)
{
    uint32_t count = KERNEL(A, 1);
    uint32_t wait = CALL(cudaStreamSynchronize, .stream = A, .line = 1);
    uint32_t gather = KERNEL(A, 1, .gap = 20 * US);
    KERNEL(A, 2);
    assert_unchanged(fixture, count);
    g_assert_true(after(fixture, wait).removed && after(fixture, gather).removed);
    g_assert_cmpfloat(after(fixture, gather).gap_cut, ==, 1);
}

static void test_fetch_later(struct fixture *fixture)
{
    uint32_t own = 0, fetched = 0;
    for (int i = 0; i < 24; i++) {
        KERNEL(A, 1, .gap = MS);
        own = DOWNLOAD(cudaMemcpyAsync, A, 2, 1);
        fetched = DOWNLOAD(cudaMemcpyAsync, B, 3, 2, .thread = 1, .gap = MS);
    }
    g_assert_true(after(fixture, fetched).removed);
    assert_unchanged(fixture, own);
}

static void test_skip_host_function(struct fixture *fixture)
{
    uint32_t longest = 0, other = 0;
    for (int i = 0; i < 24; i++) {
        longest = KERNEL(A, 1, .gap = 16 * MS, .host = {5, "prepare"});
        other = KERNEL(A, 2, .gap = 8 * MS, .host = {6, "smooth"});
    }
    g_assert_cmpfloat_with_epsilon(after(fixture, longest).gap_cut, 1, 0.01);
    g_assert_cmpfloat(after(fixture, other).gap_cut, ==, 0);
    fixture->rewrite = &skip_host_function[1];
    g_assert_cmpfloat_with_epsilon(after(fixture, other).gap_cut, 1, 0.01);
    assert_unchanged(fixture, other);
}

static const struct rewrite_case {
    const struct rewrite *rewrite;
    void (*test)(struct fixture *fixture);
} cases[] = {
#define CASE(name) {&name, test_##name},
    EACH_REWRITE(CASE){skip_host_function, test_skip_host_function}};

static void run_case(const void *data)
{
    const struct rewrite_case *test = data;
    g_autoptr(Script) script = script_new();
    struct fixture fixture = {test->rewrite, script};
    new_stream(script);
    new_stream(script);
    test->test(&fixture);
    program_free(fixture.program);
    memory_free(fixture.memory);
    excerpt_free(fixture.excerpt);
    analysis_free(fixture.analysis);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/rewrites/", cases[i].rewrite->name, NULL);
        g_test_add_data_func(path, &cases[i], run_case);
    }
    return g_test_run();
}
