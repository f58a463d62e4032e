#include "analyzer/replay/cold_start.h"

#include "analyzer/thresholds.h"

// docs/prediction.md gives the basis of these figures.
enum {
    STAYS_WARM = 100 * US,
    MOST_SLOWDOWN = 3 // beyond it, the first call had more to do
};

static bool maps_block(const struct program *program, uint32_t step)
{
    enum call_role role = call_role(&program->calls[step]);
    return (role == ROLE_ALLOCATE || role == ROLE_FREE) &&
           step_own_time(&program->steps[step]) >= QUICK_CALL;
}

static bool row_goes_on(const struct program *program, uint32_t from)
{
    float pause = 0;
    for (uint32_t i = program_next(program, from); i != NONE && pause <= STAYS_WARM;
         i = program_next(program, i)) {
        const struct call *call = &program->calls[i];
        const struct step *step = &program->steps[i];
        float waiting = (float)(call->end - call->start) - step->cost - step->tail;
        pause += step->gap + MAX(waiting, 0);
        if (maps_block(program, i))
            return pause <= STAYS_WARM;
        pause += step_own_time(step);
    }
    return false;
}

float cold_start_hand_on(const struct program *program, uint32_t step, struct action *action,
                         float cold_time)
{
    if ((!action->removed && cold_time <= 0) || !maps_block(program, step))
        return cold_time;
    struct action unedited = action_of(program, step, action->scenario);
    float own = unedited.cost + unedited.tail;
    if (action->removed)
        return row_goes_on(program, step) ? MAX(cold_time, own) : 0;
    action->tail += CLAMP(cold_time, own, MOST_SLOWDOWN * own) - own;
    return 0;
}
