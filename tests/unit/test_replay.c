// Properties of the replay, on seeded random programs.
#include "analyzer/output/output.h"
#include "analyzer/replay/replay.h"
#include "analyzer/replay/simulator.h"
#include "tests/unit/scripted.h"

enum {
    SEEDS = 20,
    LENGTH = 200,
    EDIT_SETS = 10,
    EXACT_FEATURES = WITH_LEGACY | WITH_PER_THREAD | WITH_EVENTS | WITH_COPIES | WITH_DEVICES |
                     WITH_GRAPHS | WITH_SHARED_QUEUES,
};
#define CLOSE (20 * US)

// Each call and operation must be in its place, and the end within the 5% that a report accepts,
// except in the percentages of programs given: a race closer than CLOSE can go either way, and the
// replay only approximates host functions, partly filled GPUs and contexts that take turns.
static const struct family {
    const char *name;
    unsigned features;
    unsigned inexact, withheld;
} families[] = {
    {"streams", 0, 0},
    {"legacy", WITH_LEGACY, 0},
    {"events", WITH_EVENTS | WITH_LEGACY, 0},
    {"copy-engines", WITH_COPIES, 0},
    {"capacity", WITH_FULL_GRIDS, 0},
    {"priorities", WITH_FULL_GRIDS | WITH_PRIORITIES, 25},
    {"shared-queues", WITH_SHARED_QUEUES, 0},
    {"graphs", WITH_GRAPHS | WITH_EVENTS, 0},
    {"devices", WITH_DEVICES | WITH_LEGACY | WITH_EVENTS | WITH_FULL_GRIDS, 0},
    {"threads", WITH_THREADS | WITH_LEGACY | WITH_EVENTS, 25},
    {"per-thread-streams", WITH_THREADS | WITH_PER_THREAD | WITH_LEGACY, 25},
    {"together", EXACT_FEATURES, 0},
    {"host-functions", WITH_HOST_FUNCTIONS | WITH_LEGACY, 100},
    {"any-grids", WITH_ANY_GRIDS, 100},
    {"contexts", WITH_CONTEXTS | WITH_LEGACY, 100},
    {"everything", ~WITH_FULL_GRIDS, 100, 25},
};

struct trial {
    const struct script *script;
    const struct analysis *analysis;
    const struct model *model;
    const struct program *program;
    struct simulator *simulator;
    GRand *random;
    unsigned *inexact, *withheld; // count the seeds
};

static bool is_close(int64_t replayed, int64_t truth)
{
    return llabs(replayed - truth) <= CLOSE;
}

static void reproduces_the_schedule(const struct trial *trial)
{
    *trial->withheld += analysis_report(trial->analysis)->withheld != NULL;
    g_autofree struct scheduled *schedule = g_new0(struct scheduled, trial->model->call_count);
    simulator_run(
        trial->simulator,
        &(struct run){SCENARIO_AS_TRACED, .schedule = schedule + trial->program->first_call});
    unsigned misplaced = 0;
    for (guint i = 0; i < trial->script->commands->len; i++) {
        const struct command *truth = script_at(trial->script, i);
        const struct call *call = call_of(trial->model, truth);
        const struct scheduled *replayed = &schedule[call - trial->model->calls];
        g_assert_cmpint(!!(call->marks & MARK_WORK), ==, !!truth->gpu_end);
        if (truth->gpu_end || replayed->replayed)
            misplaced += !is_close(replayed->end, truth->end) ||
                         !is_close(replayed->gpu_start, truth->gpu_start) ||
                         !is_close(replayed->gpu_end, truth->gpu_end);
    }
    g_test_message("%u misplaced", misplaced);
    *trial->inexact += misplaced > 0;
}

// Edits at a few sites, or at most of them.
static GArray *random_edits(const struct trial *trial)
{
    GArray *edits = g_array_new(false, false, sizeof(struct site_edit));
    double share = g_rand_boolean(trial->random) ? 0.1 : 0.8;
    for (uint32_t site = 0; site < trial->model->site_count; site++) {
        unsigned some = g_rand_int(trial->random) & UINT16_MAX;
        if (g_rand_double(trial->random) < share)
            g_array_append_val(edits, ((struct site_edit){site, some & g_rand_int(trial->random)}));
    }
    return edits;
}

// A stream's order is that in which it was given its work; threads may race for that.
static void edits_keep_stream_order(const struct trial *trial)
{
    const struct model *model = trial->model;
    size_t streams = model->stream_count + trial->program->added_streams->len;
    struct replay *replay = replay_new(trial->program);
    for (int set = 0; set < EDIT_SETS; set++) {
        g_autoptr(GArray) edits = random_edits(trial);
        g_autofree struct scheduled *schedule = replay_schedule(replay, edits);
        for (uint32_t i = 0; i < model->call_count; i++) {
            const struct scheduled *later = &schedule[i];
            if (!later->replayed || !(model->calls[i].marks & MARK_WORK))
                continue;
            g_assert_cmpuint(later->stream, <, streams);
            g_assert_cmpint(later->gpu_start, >=, later->start);
            g_assert_cmpint(later->gpu_end, >=, later->gpu_start);
            for (uint32_t j = 0; j < model->call_count; j++)
                if (schedule[j].replayed && schedule[j].stream == later->stream &&
                    (model->calls[j].marks & MARK_WORK) &&
                    (model->calls[j].thread == model->calls[i].thread
                         ? j < i
                         : schedule[j].end < later->start))
                    g_assert_cmpint(schedule[j].gpu_end, <=, later->gpu_start);
        }
    }
    replay_free(replay);
}

static void skipping_changes_no_saving(const struct trial *trial)
{
    struct replay *replay = replay_new(trial->program);
    for (int set = 0; set < EDIT_SETS; set++) {
        g_autoptr(GArray) edits = random_edits(trial);
        g_autofree uint16_t *by_site = g_new0(uint16_t, trial->model->site_count);
        const struct site_edit *list = (const void *)edits->data;
        for (guint i = 0; i < edits->len; i++)
            by_site[list[i].site] = list[i].edits;
        enum scenario scenario = set % SCENARIO_AS_TRACED;
        int64_t whole = simulator_run(trial->simulator, &(struct run){scenario}) -
                        simulator_run(trial->simulator, &(struct run){scenario, by_site});
        g_assert_cmpint(replay_saving(replay, edits, scenario), ==, whole);
    }
    replay_free(replay);
}

static char *json_of(const struct analysis *analysis)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    analysis_report(analysis)->traces->pdata[0] = "script.cct";
    output_format_named("json")->write(out, analysis_report(analysis), analysis,
                                       &(struct output_options){0});
    g_assert_no_errno(fclose(out));
    return text;
}

static void record_order_changes_nothing(const struct trial *trial)
{
    g_autoptr(Analysis) shuffled = analyse(trial->script, g_rand_int(trial->random) | 1);
    g_autofree char *expected = json_of(trial->analysis), *found = json_of(shuffled);
    g_assert_cmpstr(found, ==, expected);
}

static void time_parts_add_up(const struct trial *trial)
{
    const struct report *report = analysis_report(trial->analysis);
    int64_t total = 0;
    for (guint i = 0; i < report->parts->len; i++) {
        g_assert_cmpint(g_array_index(report->parts, struct time_part, i).ns, >, 0);
        total += g_array_index(report->parts, struct time_part, i).ns;
    }
    g_assert_cmpint(total, >, 0);
    g_assert_cmpint(total, ==, report->elapsed_ns);
}

static const struct property {
    const char *name;
    void (*check)(const struct trial *trial);
} properties[] = {
    {"reproduces-the-schedule", reproduces_the_schedule},
    {"edits-keep-stream-order", edits_keep_stream_order},
    {"skipping-changes-no-saving", skipping_changes_no_saving},
    {"record-order-changes-nothing", record_order_changes_nothing},
    {"time-parts-add-up", time_parts_add_up},
};

static void test_property(const void *data)
{
    const struct property *property = &properties[GPOINTER_TO_UINT(data) / G_N_ELEMENTS(families)];
    const struct family *family = &families[GPOINTER_TO_UINT(data) % G_N_ELEMENTS(families)];
    unsigned inexact = 0, withheld = 0;
    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        g_test_message("seed %u", seed);
        g_autoptr(Script) script = script_generate(seed, family->features, LENGTH);
        g_autoptr(Analysis) analysis = analyse(script, 0);
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct program *program = program_new(analysis_model(analysis));
        struct simulator *simulator = simulator_new(program);
        property->check(&(struct trial){script, analysis, program->model, program, simulator,
                                        random, &inexact, &withheld});
        simulator_free(simulator);
        program_free(program);
    }
    g_assert_cmpuint(100 * inexact, <=, family->inexact * SEEDS);
    g_assert_cmpuint(100 * withheld, <=, family->withheld * SEEDS);
}

// Four streams, each with a 10 ms kernel that starts `delay` late, and a wait after it if `waits`.
static struct analysis *analyse_four_kernels(bool waits, uint32_t delay)
{
    g_autoptr(Script) script = script_new();
    for (int i = 0; i < 4; i++) {
        uint8_t stream = new_stream(script);
        ADD(script, cudaLaunchKernel, .stream = stream, .line = 1, .work = 10 * MS, .delay = delay);
        if (waits)
            ADD(script, cudaStreamSynchronize, .stream = stream, .line = 2);
    }
    ADD(script, cudaDeviceSynchronize, .line = 3);
    return run_and_analyse(script);
}

static void test_saving_is_that_of_the_mended_program(void)
{
    g_autoptr(Analysis) slow = analyse_four_kernels(true, 0);
    g_autoptr(Analysis) mended = analyse_four_kernels(false, 0);
    const struct finding *finding = analysis_report(slow)->findings->pdata[0];
    g_assert_cmpuint(finding->site.line, ==, 2);
    g_assert_true(is_close(finding->saving.likely, analysis_report(slow)->elapsed_ns -
                                                       analysis_report(mended)->elapsed_ns));
    g_assert_cmpuint(analysis_report(mended)->plan->len, ==, 0);
}

static void test_predictions_are_withheld_when_replay_misses(void)
{
    g_autoptr(Analysis) near = analyse_four_kernels(true, 300 * US);
    g_assert_null(analysis_report(near)->withheld);

    g_autoptr(Analysis) far = analyse_four_kernels(true, MS);
    const struct report *report = analysis_report(far);
    g_assert_nonnull(strstr(report->withheld, "too short"));
    g_assert_cmpfloat_with_epsilon(report->replay_error, 1.0 / 11, 0.005);
    g_assert_cmpuint(report->plan->len, ==, 0);
    g_assert_cmpuint(report->findings->len, >, 0);
    for (guint i = 0; i < report->findings->len; i++)
        g_assert_false(((const struct finding *)report->findings->pdata[i])->priced);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (guint i = 0; i < G_N_ELEMENTS(properties) * G_N_ELEMENTS(families); i++) {
        g_autofree char *path =
            g_strdup_printf("/replay/%s/%s", properties[i / G_N_ELEMENTS(families)].name,
                            families[i % G_N_ELEMENTS(families)].name);
        g_test_add_data_func(path, GUINT_TO_POINTER(i), test_property);
    }
    g_test_add_func("/replay/saving-is-that-of-the-mended-program",
                    test_saving_is_that_of_the_mended_program);
    g_test_add_func("/replay/predictions-are-withheld-when-replay-misses",
                    test_predictions_are_withheld_when_replay_misses);
    return g_test_run();
}
