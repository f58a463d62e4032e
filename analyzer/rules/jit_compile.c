#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

static bool compiles(const struct model *model, const struct call *call, const struct step *step)
{
    (void)model, (void)call;
    return step->flags & STEP_COMPILES;
}

void rule_jit_compile(struct inquiry *inquiry)
{
    static const struct spread_fault fault = {CAUSE_JIT_COMPILE, ANY_ROLE, compiles,
                                              .weigh = time_in_call, .site_edits = EDIT_NO_JIT};
    const struct model *model = inquiry->model;
    struct proposal *proposal = propose_spread(inquiry, &fault);
    if (!proposal)
        return;
    const struct device *device =
        &model->devices[model->contexts[proposal_call(inquiry, proposal)->context].device];
    const char *disabled = model_fact(model, TRACE_FACT_ENV "CUDA_CACHE_DISABLE");
    uint32_t count = tally_count(&proposal->tally),
             architecture = 10 * device->major + device->minor;
    proposal->evident = true;
    proposal->needs_rebuild = false;
    set_text(&proposal->title, "the driver compiles PTX, having no code for this GPU");
    proposal_say(
        proposal, "%s call%s took %s for it.%s", COUNT(count), PLURAL(count),
        DURATION(proposal->weight),
        disabled && *disabled == '1' ? " CUDA_CACHE_DISABLE is set, so every run pays again." : "");
    if (architecture)
        set_text(&proposal->fix, "%s The author can add -gencode arch=compute_%u,code=sm_%u.",
                 proposal->fix, architecture, architecture);
    set_text(&proposal->assumes, "this was not merely the first run; the cache serves later ones.");
}
