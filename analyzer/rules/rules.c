#include "analyzer/rules/rules.h"

G_STATIC_ASSERT(ROLE_LIMIT <= 32);

static void (*const site_rules[])(struct inquiry *inquiry, uint32_t site) = {
    rule_pageable_copy,    rule_blocking_copy, rule_blocking_sync, rule_implicit_sync,
    rule_allocation_churn, rule_small_copies,  rule_host_function,
};

static void (*const run_rules[])(struct inquiry *inquiry) = {
    rule_default_stream, rule_emptied_pool, rule_gpu_full,
    rule_spin_wait,      rule_launch_bound, rule_jit_compile,
    rule_queue_aliasing, rule_lazy_loading, rule_launch_blocking,
};

GPtrArray *rules_propose(const struct program *program)
{
    const struct model *model = program->model;
    g_autofree uint32_t *site_roles = g_new0(uint32_t, model->site_count);
    g_autofree bool *busy_streams = g_new0(bool, model->stream_count);
    struct inquiry inquiry = {model, program,
                              g_ptr_array_new_with_free_func((GDestroyNotify)proposal_free),
                              site_roles, .busy_streams = busy_streams};
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        if (!(call->marks & MARK_IN_SCOPE))
            continue;
        site_roles[model_site(model, call)] |= ROLE_BIT(call_role(call));
        if ((call->marks & MARK_WORK) && (ROLE_BIT(call_role(call)) & WORK_ROLES) &&
            !busy_streams[call->stream]) {
            busy_streams[call->stream] = true;
            inquiry.stream_count++;
        }
    }
    for (uint32_t site = 0; site < model->site_count; site++)
        for (size_t i = 0; site_roles[site] && i < G_N_ELEMENTS(site_rules); i++)
            site_rules[i](&inquiry, site);
    for (size_t i = 0; i < G_N_ELEMENTS(run_rules); i++)
        run_rules[i](&inquiry);
    return inquiry.proposals;
}
