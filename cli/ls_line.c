#include "ls_line.h"

#include "output.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

struct kind {
    uint32_t bits;
    char letter;
    const char *name;
};

static const struct kind *kind_of(uint32_t mode)
{
    static const struct kind kinds[] = {
        {S_IFREG, '-', "file"},   {S_IFDIR, 'd', "folder"}, {S_IFLNK, 'l', "link"},
        {S_IFCHR, 'c', "other"},  {S_IFBLK, 'b', "other"},  {S_IFIFO, 'p', "other"},
        {S_IFSOCK, 's', "other"}, {0, '?', NULL},
    };
    const struct kind *kind = kinds;
    while (kind->bits && kind->bits != (mode & S_IFMT))
        kind++;
    return kind;
}

static void add_attribute(json_t *object, const char *key, bool known, uint64_t value)
{
    if (known && value <= INT64_MAX)
        jsonl_integer(object, key, (int64_t)value);
    else
        jsonl_null(object, key);
}

void ls_print_json(const struct remote *remote, const struct ls_line *line)
{
    const hawser_attrs *attrs = &line->entry->attrs;
    json_t *object = remote_result(remote, line->path, "listed");
    char *trimmed = place_trim(line->path);
    jsonl_bytes(object, "name", place_name(trimmed), strlen(place_name(trimmed)));
    free(trimmed);
    jsonl_text(object, "kind", kind_of(attrs->mode)->name);
    add_attribute(object, "size", attrs->has & HAWSER_ATTR_SIZE, attrs->size_bytes);
    add_attribute(object, "mode", attrs->has & HAWSER_ATTR_MODE, attrs->mode & 07777);
    add_attribute(object, "uid", attrs->has & HAWSER_ATTR_OWNER, attrs->uid);
    add_attribute(object, "gid", attrs->has & HAWSER_ATTR_OWNER, attrs->gid);
    add_attribute(object, "mtime", attrs->has & HAWSER_ATTR_TIMES, attrs->mtime);
    if (line->link_target)
        jsonl_bytes(object, "link_target", line->link_target, strlen(line->link_target));
    else
        jsonl_null(object, "link_target");
    jsonl_error(object, NULL);
    jsonl_print(object);
}

static struct short_text format_mode(const hawser_attrs *attrs)
{
    struct short_text out = {"??????????"};
    if (!(attrs->has & HAWSER_ATTR_MODE))
        return out;
    out.text[0] = kind_of(attrs->mode)->letter;
    for (unsigned bit = 0; bit < 9; bit++)
        out.text[1 + bit] = (attrs->mode & 0400U >> bit ? "rwx" : "---")[bit % 3];
    for (unsigned who = 0; who < 3; who++) {
        char *execute = &out.text[3 + 3 * who];
        if (attrs->mode & 04000U >> who)
            *execute = (*execute == 'x' ? "sst" : "SST")[who];
    }
    return out;
}

/* Version 3 gives the names of owners only inside its `ls -l` line. */
static void print_owners(const hawser_entry *entry)
{
    char words[2][33] = {"?", "?"};
    if (sscanf(entry->long_name, "%*s %*s %32s %32s", words[0], words[1]) != 2 &&
        entry->attrs.has & HAWSER_ATTR_OWNER) {
        (void)snprintf(words[0], sizeof words[0], "%u", entry->attrs.uid);
        (void)snprintf(words[1], sizeof words[1], "%u", entry->attrs.gid);
    }
    for (int i = 0; i < 2; i++) {
        char shown[4 * sizeof words[i]];
        hawser_printable(shown, sizeof shown, words[i], strlen(words[i]));
        output_printf(1, "%-8s ", shown);
    }
}

static void print_details(const hawser_entry *entry, bool short_sizes)
{
    const hawser_attrs *attrs = &entry->attrs;
    output_printf(1, "%s ", format_mode(attrs).text);
    print_owners(entry);
    char size[24] = "?", when[24] = "?";
    if (attrs->has & HAWSER_ATTR_SIZE && short_sizes)
        (void)snprintf(size, sizeof size, "%s", format_bytes(attrs->size_bytes).text);
    else if (attrs->has & HAWSER_ATTR_SIZE)
        (void)snprintf(size, sizeof size, "%ju", (uintmax_t)attrs->size_bytes);
    struct tm local;
    if (attrs->has & HAWSER_ATTR_TIMES && localtime_r(&(time_t){attrs->mtime}, &local))
        (void)strftime(when, sizeof when, "%Y-%m-%d %H:%M", &local);
    output_printf(1, "%11s %16s ", size, when);
}

void ls_print_text(const struct remote *remote, const struct ls_line *line, struct ls_style style)
{
    void (*print)(int, const void *, size_t) = style.raw ? output_write : output_printable;
    if (remote->among_others) {
        output_printable(1, remote->host, strlen(remote->host));
        output_write(1, ": ", 2);
    }
    if (style.details)
        print_details(line->entry, style.short_sizes);
    print(1, line->shown, strlen(line->shown));
    if (style.details && line->link_target) {
        output_write(1, " -> ", 4);
        print(1, line->link_target, strlen(line->link_target));
    }
    output_write(1, style.raw ? "" : "\n", 1);
}
