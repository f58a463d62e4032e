// The run as start-up, loops of like iterations, and the rest.
#pragma once

#include "analyzer/loops/loop.h"

struct loops {
    MODEL_ARRAY(struct loop, loop);
    const struct loop *main; // NULL if the program is not made around one

    // The model, with the analysed time narrowed: to the loops that matter, or with no main loop
    // not at all; to the time before those loops; and to that between and after them.
    struct model steady, start_up, rest;
    // When the host was issuing those loops' calls.
    MODEL_ARRAY(struct interval, issue);
};

struct loops *loops_find(const struct model *model);
void loops_free(struct loops *loops);
// Whether a call counts as made in the loops that matter. With no main loop, all do.
bool loops_hold(const struct loops *loops, const struct call *call);

// Whether there is a main loop, with iterations enough to judge by shares alone, however short it
// is.
bool loops_are_lasting(const struct loops *loops);

// A backward pass has a thread of its own, but its lines are among those of the loop that it
// serves.
bool loop_serves(const struct loop *loop, const struct loop *served);
// Whether they have equally many iterations.
bool loops_are_twins(const struct loop *one, const struct loop *other);
// Whether the loops that matter, if any, are most of the analysed time.
bool loops_fill_scope(const struct loops *loops, const struct model *model);
// The loop itself, unless it is nested.
const struct loop *loops_outermost(const struct loops *loops, const struct loop *loop);
