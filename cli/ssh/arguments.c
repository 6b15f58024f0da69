#include "arguments.h"

#include "../output.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PLAIN_FLAGS "246AaCfGgKkMNnqsTtVvXxYyZ"
#define VALUE_FLAGS "B:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:"

static bool show_usage(void)
{
    output_printf(
        STDERR_FILENO,
        "usage: hawser-ssh [-46AaCfGgMNnqsTtVvx] [-B interface] [-b address] [-c ciphers]\n"
        "           [-D spec] [-E log] [-e escape] [-F config] [-i key] [-J hops]\n"
        "           [-L spec] [-l user] [-m macs] [-O check|stop|exit] [-o option]\n"
        "           [-P tag] [-p port] [-R spec] [-S path] [-W host:port]\n"
        "           destination [command [argument ...]]\n"
        "\n"
        "Stands in for ssh, and shares one login between all callers:\n"
        "  GIT_SSH_COMMAND=hawser-ssh git fetch\n"
        "  rsync -e hawser-ssh -a site/ web1:site/\n"
        "  ANSIBLE_SSH_EXECUTABLE=hawser-ssh ansible-playbook site.yml\n");
    return false;
}

static bool take_flag(struct arguments *arguments, int flag)
{
    switch (flag) {
    case '?':
    case ':':
        if (optopt != '-')
            say_error(flag == '?' ? "unknown option -%c" : "option -%c needs an argument", optopt);
        return show_usage();
    case '2':
        break;
    case 'E':
        arguments->log_path = optarg;
        break;
    case 'G':
        arguments->dump = true;
        break;
    case 'O':
        arguments->control = optarg;
        break;
    case 'V':
        arguments->version = true;
        break;
    case 'v':
        arguments->verbosity++;
        break;
    case 'W':
        arguments->relay_address = optarg;
        break;
    case 'Q':
    case 'y':
    case 'Z':
        arguments->foreign_flag = (char)flag;
        break;
    default:
        ssh_flags_add(arguments->flags, (char)flag, strchr(PLAIN_FLAGS, flag) ? NULL : optarg);
    }
    return true;
}

static bool take_flags(struct arguments *arguments, int argc, char **argv)
{
    for (int flag; (flag = getopt(argc, argv, "+:" PLAIN_FLAGS VALUE_FLAGS)) != -1;)
        if (!take_flag(arguments, flag))
            return false;
    return true;
}

/* Its user counts from where it stands: after earlier flags, and before later ones. */
static void take_destination(struct arguments *arguments, const char *destination)
{
    const char *at = strrchr(destination, '@');
    arguments->destination = destination;
    if (at && at != destination && strncmp(destination, "ssh://", strlen("ssh://")) != 0) {
        arguments->user = must(strndup(destination, (size_t)(at - destination)));
        ssh_flags_add(arguments->flags, 'l', arguments->user);
    }
}

static char *join(char **words)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = must(open_memstream(&text, &size));
    for (char **word = words; *word; word++)
        (void)fprintf(out, "%s%s", word == words ? "" : " ", *word);
    must(fclose(out) == 0 ? text : NULL);
    if (size)
        return text;
    free(text);
    return NULL;
}

bool arguments_parse(struct arguments *arguments, struct ssh_flags *flags, int argc, char **argv)
{
    *arguments = (struct arguments){.flags = flags};
    if (!take_flags(arguments, argc, argv))
        return false;
    if (optind >= argc)
        return arguments->version || arguments->foreign_flag || show_usage();
    bool flags_ended = strcmp(argv[optind - 1], "--") == 0;
    take_destination(arguments, argv[optind++]);
    if (!flags_ended && !take_flags(arguments, argc, argv))
        return false;
    arguments->command = join(argv + optind);
    if (arguments->relay_address)
        ssh_flags_add(arguments->flags, 'o', "ClearAllForwardings=yes");
    return true;
}

void arguments_free(struct arguments *arguments)
{
    free(arguments->command);
    free(arguments->user);
}
