#include "exec_group.h"

#include "host_list.h"
#include "json.h"
#include "output.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ORDER(one, other) (((one) > (other)) - ((one) < (other)))

struct group {
    const hawser_result *result;
    hawser_exec *exec;
    size_t *members, count;
};

static int compare_captures(const hawser_capture *one, const hawser_capture *other)
{
    if (one->size != other->size)
        return ORDER(one->size, other->size);
    int order = ORDER(one->dropped_bytes, other->dropped_bytes);
    return order ? order : memcmp(one->bytes, other->bytes, one->size);
}

static int compare_results(const void *one_group, const void *other_group)
{
    const hawser_result *one = ((const struct group *)one_group)->result;
    const hawser_result *other = ((const struct group *)other_group)->result;
    int order = ORDER(one->outcome, other->outcome);
    order = order ? order : ORDER(one->exit_code, other->exit_code);
    order = order ? order : strcmp(one->signal, other->signal);
    order = order ? order : compare_captures(&one->out, &other->out);
    return order ? order : compare_captures(&one->err, &other->err);
}

void groups_add(struct groups *groups, size_t index, hawser_exec *exec, const hawser_result *result)
{
    struct group *fresh = must(malloc(sizeof *fresh));
    *fresh = (struct group){result, exec};
    struct group *group = *(struct group **)must(tsearch(fresh, &groups->tree, compare_results));
    if (group == fresh) {
        groups->items = grow(groups->items, groups->count, sizeof *groups->items);
        groups->items[groups->count++] = group;
    } else {
        hawser_exec_release(exec);
        free(fresh);
    }
    group->members = grow(group->members, group->count, sizeof *group->members);
    group->members[group->count++] = index;
}

static int compare_indexes(const void *one, const void *other)
{
    return ORDER(*(const size_t *)one, *(const size_t *)other);
}

static int compare_first_members(const void *one, const void *other)
{
    return compare_indexes((*(struct group *const *)one)->members,
                           (*(struct group *const *)other)->members);
}

static void print_hosts(const struct group *group, char *const *hosts, int fd)
{
    const char **names = must(calloc(group->count, sizeof *names));
    for (size_t i = 0; i < group->count; i++)
        names[i] = hosts[group->members[i]];
    for (size_t i = 0; i < group->count;) {
        char text[MAX_FOLDED_BYTES];
        output_write(fd, ",", i > 0);
        i += host_list_fold(names + i, group->count - i, text);
        output_printable(fd, text, strlen(text));
    }
    free(names);
}

static void print_output(const struct group *group, char *const *hosts, int fd,
                         const hawser_capture *capture)
{
    output_printf(fd, "%s==> ", output_colour(fd, COLOUR_BOLD));
    print_hosts(group, hosts, fd);
    output_printf(fd, " (%zu)", group->count);
    if (group->result->outcome == HAWSER_EXITED && group->result->exit_code)
        output_printf(fd, " exited with status %d", group->result->exit_code);
    output_printf(fd, " <==%s\n", output_colour(fd, COLOUR_NONE));
    output_write(fd, capture->bytes, capture->size);
    output_write(fd, "\n", capture->size && capture->bytes[capture->size - 1] != '\n');
}

static void print_group(const struct group *group, char *const *hosts, bool json)
{
    const hawser_result *result = group->result;
    if (!json) {
        if (result->out.size || !result->err.size)
            print_output(group, hosts, STDOUT_FILENO, &result->out);
        if (result->err.size)
            print_output(group, hosts, STDERR_FILENO, &result->err);
        return;
    }
    json_t *object = jsonl_new("group"), *names = json_array();
    for (size_t i = 0; i < group->count; i++)
        json_array_append_new(names, json_string(hosts[group->members[i]]));
    json_object_set_new(object, "hosts", names);
    jsonl_print(object);
}

void groups_finish(struct groups *groups, char *const *hosts, bool json)
{
    if (!groups->count)
        return;
    for (size_t i = 0; i < groups->count; i++)
        qsort(groups->items[i]->members, groups->items[i]->count, sizeof(size_t), compare_indexes);
    qsort(groups->items, groups->count, sizeof *groups->items, compare_first_members);
    for (size_t i = 0; i < groups->count; i++) {
        struct group *group = groups->items[i];
        print_group(group, hosts, json);
        tdelete(group, &groups->tree, compare_results);
        hawser_exec_release(group->exec);
        free(group->members);
        free(group);
    }
    free(groups->items);
    *groups = (struct groups){0};
}
