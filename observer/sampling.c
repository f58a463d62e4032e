#include "observer/sampling.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "recorder/intern.h"

enum {
    FIRST_BURST = 2048,
    BURST_SPACING = 8, // each starts so many times later than the last
    // A burst has seen a whole iteration once no stack is new to it, and goes on for two more.
    ITERATIONS_IN_BURST = 3,
    SHORTEST_BURST = 32,
    LONGEST_BURST = 4096
};

static const struct {
    uint8_t at_first, in_burst;
} allowances[ALLOWANCE_LIMIT] = {
    [ALLOWANCE_CALLS] = {16}, // twice round a ring of eight buffers
    [ALLOWANCE_WATCHES] = {4, 1},
    [ALLOWANCE_HASHES] = {8, 2},
    [ALLOWANCE_WHOLE_HASHES] = {2},
};

static struct stack_account *accounts; // by stack; the first is for those with no id of their own
static _Atomic uint16_t last_burst;

#define LOAD(value) atomic_load_explicit(&(value), memory_order_relaxed)
#define STORE(value, to) atomic_store_explicit(&(value), to, memory_order_relaxed)

bool sampling_start(void)
{
    accounts = mmap(NULL, (INTERN_SLOTS + 1) * sizeof *accounts, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return accounts != MAP_FAILED;
}

void sampling_forget(void)
{
    madvise(accounts, (INTERN_SLOTS + 1) * sizeof *accounts, MADV_DONTNEED);
}

struct stack_account *sampling_account(uint32_t stack)
{
    return &accounts[stack <= INTERN_SLOTS ? stack : 0];
}

static void renew(struct stack_account *account, enum allowance kind)
{
    STORE(account->spent[kind],
          MIN(LOAD(account->spent[kind]), allowances[kind].at_first - allowances[kind].in_burst));
}

void sampling_count_copy(struct stack_account *account)
{
    uint32_t count = LOAD(account->copies) + 1;
    STORE(account->copies, count);
    if (powerof2(count) && count > allowances[ALLOWANCE_HASHES].at_first && account->repeats)
        renew(account, ALLOWANCE_HASHES);
}

static void join_burst(struct burst *burst, struct stack_account *account)
{
    uint64_t length = ITERATIONS_IN_BURST * (burst->calls - burst->start + 1);
    burst->end = burst->start + MIN(MAX(length, SHORTEST_BURST), LONGEST_BURST);
    STORE(account->burst, burst->number);
    for (enum allowance kind = 0; kind < ALLOWANCE_LIMIT; kind++)
        renew(account, kind);
}

bool sampling_chooses(struct burst *burst, struct stack_account *account)
{
    if (++burst->calls == MAX(burst->start * BURST_SPACING, FIRST_BURST))
        *burst = (struct burst){burst->calls, burst->calls, burst->calls + 1, ++last_burst};
    bool in_burst = burst->calls < burst->end;
    if (in_burst && LOAD(account->burst) < burst->number)
        join_burst(burst, account);
    return sampling_spend(account, ALLOWANCE_CALLS) || in_burst;
}

bool sampling_allows(const struct stack_account *account, enum allowance allowance)
{
    return LOAD(account->spent[allowance]) < allowances[allowance].at_first;
}

bool sampling_spend(struct stack_account *account, enum allowance allowance)
{
    bool allowed = sampling_allows(account, allowance);
    if (allowed)
        STORE(account->spent[allowance], LOAD(account->spent[allowance]) + 1);
    return allowed;
}
