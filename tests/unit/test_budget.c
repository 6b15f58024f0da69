#include "support/unit.h"

#include "connection/budget.h"

enum { LEASES = 16 };

struct world {
    struct budget budget;
    struct lease leases[LEASES];
};

static void admit(struct budget *budget, unsigned ceiling, uint64_t now_ms)
{
    for (struct lease *next; (next = budget_next(budget, NULL, ceiling, now_ms));)
        budget_grant(budget, next);
}

static void line_up(struct world *world, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        world->leases[i].order = i + 1;
        lease_wait(&world->leases[i], &world->budget.line);
    }
}

TEST(a_raised_ceiling_admits_and_a_lowered_one_revokes_nothing)
{
    struct world world = {0};
    line_up(&world, 6);
    admit(&world.budget, 2, 0);
    assert_int_equal(world.budget.held, 2);
    admit(&world.budget, 4, 0);
    assert_non_null(world.leases[3].held);
    assert_null(world.leases[4].held);
    lease_release(&world.leases[0]);
    lease_release(&world.leases[0]);
    admit(&world.budget, 1, 0);
    assert_int_equal(world.budget.held, 3);
}

TEST(a_refused_lease_keeps_its_place_and_the_limit_lapses)
{
    struct world world = {0};
    line_up(&world, 6);
    admit(&world.budget, 4, 0);
    for (size_t i = 4; i-- > 2;) {
        lease_release(&world.leases[i]);
        lease_wait(&world.leases[i], &world.budget.line);
        budget_refused(&world.budget, 100);
    }
    assert_int_equal(budget_ceiling(&world.budget, 4, 100), 2);
    lease_release(&world.leases[0]);
    admit(&world.budget, 4, 100);
    assert_non_null(world.leases[2].held);
    assert_null(world.leases[3].held);
    admit(&world.budget, 4, world.budget.limit_until_ms);
    assert_int_equal(world.budget.held, 4);
}

TEST(budgets_share_a_line_but_not_their_accounts)
{
    struct budget one = {0}, other = {0};
    struct list shared = {0};
    struct lease first = {.order = 1}, pinned = {.order = 2}, last = {.order = 3};
    lease_wait(&first, &shared);
    lease_wait(&pinned, &other.line);
    lease_wait(&last, &shared);
    assert_ptr_equal(budget_next(&other, lease_first(&shared), 1, 0), &first);
    budget_grant(&one, &first);
    assert_null(budget_next(&one, lease_first(&shared), 1, 0));
    assert_ptr_equal(budget_next(&other, lease_first(&shared), 1, 0), &pinned);
    last.ceiling = 2;
    assert_ptr_equal(budget_next(&one, lease_first(&shared), 1, 0), &last);
}

enum standing { OUT, WAITING, HOLDING };

static void admit_in_model(enum standing *model, const struct lease *leases, unsigned ceiling)
{
    for (;;) {
        size_t held = 0, next = LEASES;
        for (size_t i = 0; i < LEASES; i++) {
            held += model[i] == HOLDING;
            if (model[i] == WAITING && (next == LEASES || leases[i].order < leases[next].order))
                next = i;
        }
        if (held >= ceiling || next == LEASES)
            return;
        model[next] = HOLDING;
    }
}

TEST(the_budget_agrees_with_a_model)
{
    struct world world = {0};
    enum standing model[LEASES] = {OUT};
    unsigned seed = 1, ceiling = 3;
    for (uint64_t step = 1; step < 100000; step++) {
        size_t pick = draw(&seed, LEASES), action = draw(&seed, 10);
        struct lease *lease = &world.leases[pick];
        if (action == 0) {
            ceiling = 1 + (unsigned)draw(&seed, 8);
        } else if (action < 5) {
            lease_release(lease);
            model[pick] = OUT;
        } else if (model[pick] == OUT || (model[pick] == HOLDING && action == 5)) {
            lease_release(lease);
            lease->order = model[pick] == OUT ? step : lease->order;
            lease_wait(lease, &world.budget.line);
            model[pick] = WAITING;
        }
        admit(&world.budget, ceiling, step);
        admit_in_model(model, world.leases, ceiling);
        for (size_t i = 0; i < LEASES; i++) {
            assert_int_equal(world.leases[i].held != NULL, model[i] == HOLDING);
            assert_int_equal(world.leases[i].waiting.list != NULL, model[i] == WAITING);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_raised_ceiling_admits_and_a_lowered_one_revokes_nothing),
        cmocka_unit_test(a_refused_lease_keeps_its_place_and_the_limit_lapses),
        cmocka_unit_test(budgets_share_a_line_but_not_their_accounts),
        cmocka_unit_test(the_budget_agrees_with_a_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
