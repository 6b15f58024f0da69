#include "cp_plan.h"

#include "output.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static bool is_stream(const struct place *place)
{
    return strcmp(place->word, "-") == 0;
}

static bool is_each_host(const struct place *place)
{
    return place->destination && !*place->destination;
}

static bool has_wildcard(const char *name)
{
    return strpbrk(name, "*?[{");
}

static void group_sources(struct cp_plan *plan)
{
    plan->groups = must(calloc(plan->source_count, sizeof *plan->groups));
    for (size_t i = 0, used = 0; i < plan->source_count; i++) {
        const struct place *source = &plan->places[i];
        if (!i || !places_share_host(source, source - 1)) {
            size_t count = 1;
            while (i + count < plan->source_count && places_share_host(source, source + count))
                count++;
            plan->groups[plan->group_count++] =
                (struct cp_group){source, must(calloc(count + 1, sizeof(const char *)))};
            used = 0;
        }
        plan->groups[plan->group_count - 1].paths[used++] = source->path;
    }
}

/* Two hosts' files of one name would leave only the later one. */
static int check_names_differ(const struct cp_plan *plan)
{
    for (size_t i = 0; i < plan->source_count; i++) {
        const struct place *left = &plan->places[i];
        const char *name = place_name(left->path);
        for (size_t j = 0; j < i && *name && !has_wildcard(name) && strcmp(name, ".") != 0; j++) {
            const struct place *right = &plan->places[j];
            if (!places_share_host(left, right) && strcmp(name, place_name(right->path)) == 0)
                return usage_error("'%s' would overwrite the copy of '%s'; -H gives each host a "
                                   "folder of its own",
                                   left->word, right->word);
        }
    }
    return 0;
}

static int check_source(const struct cp_plan *plan, const struct place *source,
                        struct cp_wishes wishes)
{
    const struct place *target = plan->target;
    if (is_stream(source) && plan->source_count > 1)
        return usage_error("'-' must be the only source");
    if (is_stream(source) && wishes.stdin_taken)
        return usage_error("standard input cannot be both the source and an option's FILE");
    if (wishes.many_hosts && !is_each_host(source) && !is_each_host(target))
        return usage_error("with many hosts, write the sources or the target as :PATH");
    if (!source->destination && !target->destination)
        return usage_error("'%s' and '%s' are both on this machine; a remote path is DEST:PATH, "
                           "or DEST: for the login folder",
                           source->word, target->word);
    return 0;
}

int cp_plan_make(struct cp_plan *plan, int argc, char **argv, struct cp_wishes wishes)
{
    if (argc < 2)
        return usage_error("name at least one source, and a target");
    plan->places = places_parse(argc, argv, wishes.many_hosts);
    if (!plan->places)
        return EXIT_USAGE;
    plan->source_count = (size_t)argc - 1;
    plan->target = &plan->places[plan->source_count];
    plan->from_stdin = is_stream(plan->places);
    plan->to_stdout = is_stream(plan->target);
    plan->folder_per_host = wishes.many_hosts && !is_each_host(plan->target);
    for (size_t i = 0; i < plan->source_count; i++)
        if (check_source(plan, &plan->places[i], wishes))
            return EXIT_USAGE;
    if (plan->to_stdout && (wishes.json || wishes.many_hosts))
        return usage_error(
            "the target '-' needs standard output to itself, so it cannot go with %s",
            wishes.json ? "--json" : "many hosts");
    if (wishes.exact_target && plan->source_count > 1)
        return usage_error("-T takes one source");
    group_sources(plan);
    plan->placement = wishes.exact_target     ? HAWSER_PLACE_EXACT
                      : plan->folder_per_host ? HAWSER_PLACE_CREATE
                      : plan->group_count > 1 ? HAWSER_PLACE_INSIDE
                                              : HAWSER_PLACE_AUTO;
    if (plan->group_count == 1 || plan->to_stdout)
        return 0;
    for (size_t i = 0; i < plan->source_count; i++)
        plan->may_collide |= has_wildcard(place_name(plan->places[i].path));
    return check_names_differ(plan);
}

void cp_plan_free(struct cp_plan *plan)
{
    for (size_t i = 0; i < plan->group_count; i++)
        free(plan->groups[i].paths);
    free(plan->groups);
    if (plan->places)
        places_free(plan->places, plan->source_count + 1);
}

char *cp_plan_target(const struct cp_plan *plan, const char *host)
{
    if (!plan->folder_per_host)
        return must(strdup(plan->target->path));
    const char *scheme_end = strstr(host, "://");
    char *name = must(strdup(scheme_end ? scheme_end + 3 : host));
    bool only_dots = !name[strspn(name, ".")];
    for (char *at = name; *at; at++)
        if (*at == '/' || only_dots)
            *at = '_';
    char *target = place_join(plan->target->path, name);
    free(name);
    return target;
}

struct written {
    size_t group;
    char target[];
};

static int compare_written(const void *one, const void *other)
{
    return strcmp(((const struct written *)one)->target, ((const struct written *)other)->target);
}

bool cp_plan_collides(void **written, size_t group, const char *target)
{
    size_t size = strlen(target) + 1;
    struct written *fresh = must(malloc(sizeof *fresh + size));
    fresh->group = group;
    memcpy(fresh->target, target, size);
    struct written *first = *(struct written **)must(tsearch(fresh, written, compare_written));
    bool collides = first->group != group;
    if (first != fresh)
        free(fresh);
    return collides;
}

void cp_plan_forget(void *written)
{
    tdestroy(written, free);
}
