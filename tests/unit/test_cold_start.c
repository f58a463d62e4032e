// What removing the first of several calls that map or unmap a block saves.
#include "analyzer/replay/replay.h"
#include "tests/unit/programs.h"

enum {
    MOST_CALLS = 3
};

// Times are in microseconds.
static const struct row_case {
    const char *name;
    enum call_id call;
    int times[MOST_CALLS]; // of each call, apart from waiting
    int pause;             // between them
    int removed;           // so many of the first
    int saving;
} row_cases[] = {
    {"the-next-is-slowed", CALL_cudaMalloc, {150, 60}, 20, 1, 60},
    {"the-next-was-slower", CALL_cudaMalloc, {60, 150}, 20, 1, 60},
    {"the-next-was-cold-too", CALL_cudaMalloc, {150, 60}, 300, 1, 150},
    {"the-next-maps-nothing", CALL_cudaMalloc, {150, 10}, 20, 1, 150},
    {"the-first-had-more-to-do", CALL_cudaMalloc, {900, 60}, 20, 1, 780},
    {"only-one-is-slowed", CALL_cudaMalloc, {150, 60, 60}, 20, 1, 60},
    {"handed-on-twice", CALL_cudaMalloc, {150, 70, 60}, 20, 2, 130},
    {"none-stays", CALL_cudaMalloc, {150, 60}, 20, 2, 210},
    {"slowed-after-its-wait", CALL_cudaFree, {150, 60}, 0, 1, 60},
};

static void remove_call(G_GNUC_UNUSED const struct step_view *at, struct action *action)
{
    action_remove(action);
}

static const struct rewrite no_call = {"no-call", REWRITE_REPLACES, remove_call};

static void test_row(const void *data)
{
    const struct row_case *row = data;
    g_autoptr(Script) script = script_new();
    ADD(script, cudaLaunchKernel, .line = LAUNCH, .work = row->call == CALL_cudaFree ? KERNEL : US);
    // A script's calls all take the same time, so each grows into the gap that follows it.
    uint32_t count = 0, gap = 0;
    for (; count < MOST_CALLS && row->times[count]; count++) {
        script_add(script, (struct command){row->call, .line = LAST + count, .gap = gap,
                                            .object = BUFFER * (count + 1), .bytes = BUFFER});
        gap = (row->times[count] + row->pause) * US - CALL_COST;
    }
    ADD(script, cudaLaunchKernel, .line = OTHER, .gap = gap, .work = US);
    script_run(script);
    for (uint32_t i = 0; i < count; i++)
        script_at(script, i + 1)->end += row->times[i] * US - CALL_COST;

    g_autoptr(Analysis) analysis = analyse(script, 0);
    const struct model *model = analysis_model(analysis);
    g_autoptr(GArray) edits = g_array_new(false, false, sizeof(struct edit));
    for (int i = 1; i <= row->removed; i++) {
        uint32_t site = model_site(model, call_of(model, script_at(script, i)));
        g_array_append_val(edits, ((struct edit){site, ZONE_BOTH, &no_call}));
    }
    struct replay *replay = replay_new(analysis_program(analysis));
    g_assert_cmpfloat_with_epsilon((double)replay_saving(replay, edits, SCENARIO_AS_TRACED) / US,
                                   row->saving, 5);
    replay_free(replay);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(row_cases); i++) {
        g_autofree char *path = g_strconcat("/cold-start/", row_cases[i].name, NULL);
        g_test_add_data_func(path, &row_cases[i], test_row);
    }
    return g_test_run();
}
