/* The file scheduler, against a model that only counts. */
#include "support/unit.h"
#include "transfer/scheduler.h"

enum { HOSTS = 4, JOBS = 9 };

struct world {
    struct scheduler scheduler;
    struct scheduler_host hosts[HOSTS];
    struct scheduler_job jobs[JOBS];
    struct {
        bool on[HOSTS];
        unsigned wanted, held;
    } model[JOBS];
};

static void place(struct world *world, size_t job, size_t first, size_t second)
{
    world->jobs[job].places[0].host = &world->hosts[first];
    world->jobs[job].places[1].host = second == first ? NULL : &world->hosts[second];
    world->model[job].on[first] = world->model[job].on[second] = true;
}

static void set_up_at_random(struct world *world, unsigned *seed)
{
    *world = (struct world){0};
    world->scheduler.limit = 1 + draw(seed, 8);
    world->scheduler.host_limit = 1 + draw(seed, 4);
    for (size_t job = 0; job < JOBS; job++) {
        size_t host = draw(seed, HOSTS);
        place(world, job, host, draw(seed, 2) ? host : draw(seed, HOSTS));
    }
}

static void want(struct world *world, size_t job, unsigned count)
{
    scheduler_want(&world->scheduler, &world->jobs[job], count);
    world->model[job].wanted = count;
}

static void release(struct world *world, size_t job, unsigned count)
{
    scheduler_release(&world->scheduler, &world->jobs[job], count);
    world->model[job].held -= count;
}

/* Returns the job, or JOBS for none. */
static size_t grant(struct world *world)
{
    struct scheduler_job *granted = scheduler_grant(&world->scheduler);
    if (!granted)
        return JOBS;
    size_t job = (size_t)(granted - world->jobs);
    assert_true(world->model[job].wanted > 0);
    world->model[job].wanted--;
    world->model[job].held++;
    assert_int_equal(granted->held, world->model[job].held);
    return job;
}

/* `host` may be HOSTS, for all. With `waiters`, counts the jobs that want a permit too. */
static unsigned load(const struct world *world, size_t host, bool waiters)
{
    unsigned count = 0;
    for (size_t job = 0; job < JOBS; job++)
        if (host == HOSTS || world->model[job].on[host])
            count += world->model[job].held + (waiters && world->model[job].wanted);
    return count;
}

/* Within the limits; and nobody waits while there is room for all who wait on its hosts. */
static void check_at_rest(const struct world *world)
{
    const struct scheduler *scheduler = &world->scheduler;
    assert_in_range(load(world, HOSTS, false), 0, scheduler->limit);
    for (size_t job = 0; job < JOBS; job++) {
        bool room = load(world, HOSTS, false) < scheduler->limit;
        for (size_t host = 0; host < HOSTS; host++) {
            assert_in_range(load(world, host, false), 0, scheduler->host_limit);
            room &= !world->model[job].on[host] || load(world, host, true) <= scheduler->host_limit;
        }
        assert_false(room && world->model[job].wanted);
    }
    bool anyone_waits = load(world, HOSTS, true) > load(world, HOSTS, false);
    assert_false(anyone_waits && !load(world, HOSTS, false));
}

TEST(limits_hold_and_nothing_idles)
{
    for (unsigned round = 0; round < 300; round++) {
        unsigned seed = round;
        struct world world;
        set_up_at_random(&world, &seed);
        for (int step = 0; step < 300; step++) {
            size_t job = draw(&seed, JOBS);
            if (draw(&seed, 2))
                want(&world, job, draw(&seed, 4));
            else
                release(&world, job, draw(&seed, world.model[job].held + 1));
            while (grant(&world) != JOBS) {
            }
            check_at_rest(&world);
        }
    }
}

/* Every job is insatiable, and files end in the order in which they began. */
TEST(nobody_starves)
{
    enum { STEPS = 1000, LONGEST_WAIT = 2 * HOSTS * JOBS };
    for (unsigned round = 0; round < 300; round++) {
        unsigned seed = round;
        struct world world;
        size_t order[2 * STEPS], granted = 0, last_turn[JOBS] = {0};
        set_up_at_random(&world, &seed);
        for (size_t job = 0; job < JOBS; job++)
            want(&world, job, 2 * STEPS);
        for (size_t ended = 0; ended < STEPS; ended++) {
            for (size_t job; (job = grant(&world)) != JOBS; last_turn[job] = granted)
                order[granted++] = job;
            for (size_t job = 0; job < JOBS; job++)
                assert_in_range(granted - last_turn[job], 0, LONGEST_WAIT);
            assert_true(granted > ended);
            release(&world, order[ended], 1);
        }
    }
}

TEST(turns_go_to_hosts_and_then_to_their_jobs)
{
    struct world world = {.scheduler = {.limit = 100, .host_limit = 100}};
    for (size_t job = 0; job < 4; job++) {
        place(&world, job, job / 3, job / 3);
        want(&world, job, 100);
    }
    const size_t expected[] = {0, 3, 1, 3, 2, 3, 0, 3};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_int_equal(grant(&world), expected[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(limits_hold_and_nothing_idles),
        cmocka_unit_test(nobody_starves),
        cmocka_unit_test(turns_go_to_hosts_and_then_to_their_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
