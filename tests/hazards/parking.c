// Programs that exit while a thread has lost the CPU inside the tracer. With FAULT=before:NAME, the
// thread is parked at that function; otherwise, just after its call.
#include <semaphore.h>
#include <signal.h>

#include "tests/hazards/hazards.h"

static _Thread_local bool parks;
static sem_t parked, resumed;
static pthread_t parked_thread;
static bool resumes_in_destructor;

__attribute__((constructor)) static void prepare(void)
{
    CHECK(!sem_init(&parked, 0, 0) && !sem_init(&resumed, 0, 0));
}

static void park(int number)
{
    (void)number;
    if (parks) {
        parks = false;
        CHECK(!sem_post(&parked) && !sem_wait(&resumed));
    }
}

static void *launch_once(void *then_park)
{
    parks = then_park;
    CHECK(!launch(&brief_kernel, NULL));
    raise(SIGURG);
    return NULL;
}

static void park_a_thread(void *(*function)(void *), void *argument)
{
    signal(SIGURG, park);
    parked_thread = start_thread(function, argument);
    CHECK(!sem_wait(&parked));
}

// With an argument, another thread then makes the same call from the same stack.
SCENARIO(exit_past_parked_thread)
{
    work(3);
    park_a_thread(launch_once, &parked);
    if (argument)
        run_threads(1, launch_once, NULL);
}

static void *launch_from_two_stacks(void *both)
{
    CHECK(!launch(&brief_kernel, NULL));
    parks = true;
    if (both)
        launch(&brief_kernel, NULL);
    raise(SIGURG);
    return NULL;
}

// The second thread has room for calls but none yet for stacks: the first stored the one they
// share, and stays alive so that its room is not handed on.
SCENARIO(resume_after_exit)
{
    park_a_thread(launch_from_two_stacks, NULL);
    park_a_thread(launch_from_two_stacks, &parked);
    resumes_in_destructor = true;
}

__attribute__((destructor)) static void resume(void)
{
    if (resumes_in_destructor)
        CHECK(!sem_post(&resumed) && !sem_post(&resumed) && !pthread_join(parked_thread, NULL));
}
