// Chooses the calls to observe: the first from each stack, and those of a few bursts, which come
// ever more seldom. So the cost hardly grows with the run.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum allowance {
    ALLOWANCE_CALLS,
    ALLOWANCE_WATCHES,
    ALLOWANCE_HASHES,
    ALLOWANCE_WHOLE_HASHES,
    ALLOWANCE_LIMIT
};

// What has been spent on one stack, and what has been learned of it. Threads share it, and a race
// between them costs one observation more or less.
struct stack_account {
    _Atomic uint8_t spent[ALLOWANCE_LIMIT];
    _Atomic uint16_t burst; // the last that it took part in
    _Atomic uint32_t copies;
    atomic_bool is_sent_back; // what it downloaded was uploaded
    atomic_bool repeats;      // its sample was that of an earlier copy
    atomic_bool may_hash_whole;
};

// One thread's place among its bursts.
struct burst {
    uint64_t calls, start, end; // all count the thread's calls that give work
    uint16_t number;
};

bool sampling_start(void);
// For a new trace, in which every stack is new.
void sampling_forget(void);
struct stack_account *sampling_account(uint32_t stack);
// Counts a call that gives work, and says whether to observe it.
bool sampling_chooses(struct burst *burst, struct stack_account *account);
// What has repeated so far may change later, so it is looked at again whenever its count doubles.
void sampling_count_copy(struct stack_account *account);
bool sampling_allows(const struct stack_account *account, enum allowance allowance);
// False if there was nothing left to spend.
bool sampling_spend(struct stack_account *account, enum allowance allowance);
