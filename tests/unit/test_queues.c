/* The byte queue, the ready queue and the deadlines. */
#include "support/unit.h"

#include "base/byte_queue.h"
#include "base/deadlines.h"
#include "base/list.h"

enum { PATTERN_BYTES = 600000, PERIOD = 251 };

static unsigned char pattern[PATTERN_BYTES + PERIOD], scratch[PATTERN_BYTES];

/* The bytes of an endless stream, from `position` on. */
static const unsigned char *stream_at(size_t position)
{
    return pattern + position % PERIOD;
}

static size_t draw_size(unsigned *seed)
{
    static const size_t bounds[] = {10, 5000, 40000, PATTERN_BYTES};
    return draw(seed, bounds[draw(seed, COUNT_OF(bounds))]);
}

static void produce(struct byte_queue *queue, size_t *position, unsigned *seed)
{
    size_t size = draw_size(seed);
    if (draw(seed, 2)) {
        assert_true(byte_queue_add(queue, stream_at(*position), size));
    } else {
        void *room = byte_queue_reserve(queue, size);
        assert_non_null(room);
        size = draw(seed, size + 1);
        memcpy(room, stream_at(*position), size);
        byte_queue_commit(queue, size);
    }
    *position += size;
}

static void consume(struct byte_queue *queue, size_t *position, unsigned *seed)
{
    size_t size = draw_size(seed), at = *position;
    size_t copied = byte_queue_peek(queue, scratch, size);
    assert_int_equal(copied, MIN(size, queue->size));
    assert_int_equal(memcmp(scratch, stream_at(at), copied), 0);
    struct iovec runs[4];
    for (int i = 0, count = byte_queue_runs(queue, runs, 4, size); i < count; i++) {
        assert_int_equal(memcmp(runs[i].iov_base, stream_at(at), runs[i].iov_len), 0);
        at += runs[i].iov_len;
    }
    assert_true(at - *position <= copied);
    byte_queue_consume(queue, copied);
    *position += copied;
}

TEST(bytes_pass_through_two_queues_unchanged)
{
    for (unsigned seed = 1, round = 0; round < 30; round++) {
        struct byte_queue first = {.secret = round % 2}, second = {0};
        size_t produced = 0, consumed = 0;
        for (int step = 0; step < 300; step++) {
            size_t size = draw_size(&seed), before = second.size;
            size = MIN(size, first.size);
            switch (draw(&seed, 4)) {
            case 0:
                produce(&first, &produced, &seed);
                break;
            case 1:
                assert_true(byte_queue_move(&second, &first, size) >= size);
                break;
            case 2:
                assert_true(byte_queue_split(&second, &first, size));
                assert_int_equal(second.size, before + size);
                break;
            default:
                consume(&second, &consumed, &seed);
            }
            assert_int_equal(first.size + second.size, produced - consumed);
            assert_int_equal(first.size == 0, first.first == NULL);
        }
        byte_queue_clear(&first);
        byte_queue_clear(&second);
    }
}

TEST(adding_never_moves_the_front)
{
    struct byte_queue queue = {0};
    size_t size;
    assert_true(byte_queue_add(&queue, "pending", 7));
    const void *front = byte_queue_front(&queue, &size);
    for (int i = 0; i < 100; i++)
        assert_true(byte_queue_add(&queue, stream_at(0), 10000));
    assert_ptr_equal(byte_queue_front(&queue, &size), front);
    assert_memory_equal(front, "pending", 7);
    byte_queue_clear(&queue);
}

TEST(secret_bytes_are_wiped_in_whichever_queue_they_are_consumed)
{
    struct byte_queue secret = {.secret = true}, plain = {0};
    size_t size;
    assert_true(byte_queue_add(&secret, "hunter2 and more", 16));
    byte_queue_move(&plain, &secret, 16);
    const void *front = byte_queue_front(&plain, &size);
    byte_queue_consume(&plain, 7);
    assert_memory_equal(front, "\0\0\0\0\0\0\0 and more", 16);
    byte_queue_clear(&plain);
}

TEST(the_ready_queue_holds_each_once_and_puts_a_busy_one_last)
{
    enum { NODES = 12 };
    struct node nodes[NODES] = {0};
    struct list list = {0};
    size_t joined[NODES] = {0}; /* the step at which each joined, or 0 */
    unsigned seed = 1;
    for (size_t step = 1; step < 20000; step++) {
        size_t pick = draw(&seed, NODES), action = draw(&seed, 5), count = 0, oldest = NODES;
        for (size_t i = 0; i < NODES; i++) {
            count += joined[i] != 0;
            if (joined[i] && (oldest == NODES || joined[i] < joined[oldest]))
                oldest = i;
        }
        assert_int_equal(list.count, count);
        if (action < 3) {
            list_enqueue(&list, &nodes[pick]);
            joined[pick] = joined[pick] ? joined[pick] : step;
        } else if (action == 3 || !count) {
            list_remove(&nodes[pick]);
            joined[pick] = 0;
        } else {
            assert_ptr_equal(list_pop(&list), &nodes[oldest]);
            joined[oldest] = 0;
        }
    }
}

TEST(the_earliest_deadline_is_always_first)
{
    enum { COUNT = 50 };
    struct deadline all[COUNT] = {0};
    struct deadlines heap = {0};
    unsigned seed = 1;
    for (int step = 0; step < 50000; step++) {
        struct deadline *pick = &all[draw(&seed, COUNT)];
        if (heap.earliest && !draw(&seed, 3))
            deadlines_set(&heap, heap.earliest, 0);
        else
            deadlines_set(&heap, pick, draw(&seed, 100));
        uint64_t earliest = 0;
        for (size_t i = 0; i < COUNT; i++) {
            if (all[i].when && (!earliest || all[i].when < earliest))
                earliest = all[i].when;
        }
        assert_int_equal(heap.earliest ? heap.earliest->when : 0, earliest);
    }
}

int main(void)
{
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (unsigned char)(i % PERIOD);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_pass_through_two_queues_unchanged),
        cmocka_unit_test(adding_never_moves_the_front),
        cmocka_unit_test(secret_bytes_are_wiped_in_whichever_queue_they_are_consumed),
        cmocka_unit_test(the_ready_queue_holds_each_once_and_puts_a_busy_one_last),
        cmocka_unit_test(the_earliest_deadline_is_always_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
