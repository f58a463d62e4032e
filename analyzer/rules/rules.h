// A rule for each cause. Rules see the model and only propose; they price nothing.
#pragma once

#include "analyzer/rules/proposal.h"

// Returns every rule's proposals, as an array that frees them.
GPtrArray *rules_propose(const struct program *program);

// Rules that look at one site at a time.
void rule_pageable_copy(struct inquiry *inquiry, uint32_t site);
void rule_blocking_copy(struct inquiry *inquiry, uint32_t site);
void rule_blocking_sync(struct inquiry *inquiry, uint32_t site);
void rule_implicit_sync(struct inquiry *inquiry, uint32_t site);
void rule_allocation_churn(struct inquiry *inquiry, uint32_t site);
void rule_small_copies(struct inquiry *inquiry, uint32_t site);
void rule_host_function(struct inquiry *inquiry, uint32_t site);

// Rules that look at the whole run.
void rule_default_stream(struct inquiry *inquiry);
void rule_emptied_pool(struct inquiry *inquiry);
void rule_gpu_full(struct inquiry *inquiry);
void rule_spin_wait(struct inquiry *inquiry);
void rule_launch_bound(struct inquiry *inquiry);
void rule_jit_compile(struct inquiry *inquiry);
void rule_queue_aliasing(struct inquiry *inquiry);
void rule_lazy_loading(struct inquiry *inquiry);
void rule_launch_blocking(struct inquiry *inquiry);
