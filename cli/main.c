/* `hawser`: finds the command, reads its options and runs it. */
#include "command.h"
#include "json.h"
#include "output.h"

#include <stdio.h>
#include <string.h>

/* In the order of the help. */
/* clang-format off */
#define COMMANDS(X) \
    /* Commands and terminals. */ \
    X(exec) \
    X(shell) \
    /* Files. */ \
    X(cp) \
    X(ls) X(mkdir) X(mv) X(rm) \
    /* Tunnels. */ \
    X(tunnel) \
    /* The background pool. */ \
    X(status) X(stop) X(pool) \
    X(help)
/* clang-format on */

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,
COMMANDS(DECLARE)
static const struct command *const commands[] = {COMMANDS(ADDRESS) NULL};

static struct session run;
static bool wants_help;

static bool parse_guard(const char *argument)
{
    char typed[40];
    size_t length = strcspn(argument, "=");
    (void)snprintf(typed, sizeof typed, "%.*s", (int)length, argument);
    struct suggestion suggestion = {.typed = typed};
    for (hawser_guard guard = 0; hawser_guard_name(guard); guard++) {
        suggestion_offer(&suggestion, hawser_guard_name(guard));
        if (strcmp(typed, hawser_guard_name(guard)) != 0)
            continue;
        uint64_t limit = 0;
        if (!argument[length] || !parse_number(argument + length + 1, 0, UINT32_MAX, &limit)) {
            usage_error("--guard takes %s=N, where N is a limit or 0 for none, not '%s'", typed,
                        argument);
            return false;
        }
        run.settings.client.guards[guard] = (uint32_t)limit;
        return true;
    }
    if (suggestion.best)
        usage_error("there is no guard '%s'; did you mean %s?", typed, suggestion.best);
    else
        usage_error("there is no guard '%s'; 'hawser help options' lists them", typed);
    return false;
}

static const struct option_spec login_options[] = {
    {'F', NULL, "FILE", "read this ssh_config in place of the usual ones", .as_in_ssh = true},
    {'o', NULL, "OPTION", "an ssh_config setting, such as -o ConnectTimeout=5", .as_in_ssh = true},
    {'i', NULL, "FILE", "log in with this private key", .as_in_ssh = true},
    {'J', NULL, "HOPS", "go through these jump hosts", .as_in_ssh = true},
    {'4', NULL, NULL, "use only IPv4", .as_in_ssh = true},
    {'6', NULL, NULL, "use only IPv6", .as_in_ssh = true},
    {'C', NULL, NULL, "compress", .as_in_ssh = true},
    {'l', NULL, "USER", "log in as this user", .text = &run.settings.user},
    {0},
};

#define PORT_OPTION(letter)                                                                        \
    {                                                                                              \
        letter, NULL, "PORT", "the server's port (-P for the file commands)",                      \
            .number = &run.settings.port, .least = 1, .most = UINT16_MAX                           \
    }

static const struct option_spec ssh_port[] = {PORT_OPTION('p'), {0}};
static const struct option_spec scp_port[] = {PORT_OPTION('P'), {0}};

static const struct option_spec connection_options[] = {
    {0, "max-sessions", "N", "sessions on one connection, 1 to 100; default 10",
     .number = &run.settings.client.max_sessions, .least = 1, .most = 100},
    {0, "connections", "N", "most connections to one host, 1 to 64",
     .number = &run.settings.client.max_connections, .least = 1, .most = 64},
    {0, "no-pool", NULL, "work in this process and leave nothing running",
     .flag = &run.settings.no_pool},
    {0, "password-file", "FILE", "a password for unattended logins and redials",
     .text = &run.settings.password_file},
    {0, "guard", "NAME=N", "change a limit on peers; 0 turns it off", .parse = parse_guard},
    {0},
};

static const struct option_spec general_options[] = {
    {0, "json", NULL, "print one JSON object a line", .flag = &run.settings.json},
    {0, "wait", "SECONDS", "deadline for connecting and queueing",
     .duration_ms = &run.settings.wait_ms},
    {'v', "verbose", NULL, "show the route and each login; -vv shows more",
     .count = &run.settings.verbosity},
    {'q', "quiet", NULL, "show errors only", .flag = &run.settings.quiet},
    {'h', "help", NULL, "show the command's help", .flag = &wants_help},
    {0},
};

/* Each list ends with NULL. */
static const struct option_spec *const common_tables[][5] = {
    [COMMON_SSH] = {login_options, ssh_port, connection_options, general_options},
    [COMMON_FILES] = {login_options, scp_port, connection_options, general_options},
    [COMMON_LOCAL] = {general_options},
};

static const struct command *find_command(const char *name)
{
    struct suggestion suggestion = {.typed = name};
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp(name, (*command)->name) == 0)
            return *command;
        if ((*command)->summary)
            suggestion_offer(&suggestion, (*command)->name);
    }
    if (name[0] == '-')
        usage_error("the command comes first, as in 'hawser exec %s ...'", name);
    else if (suggestion.best)
        usage_error("unknown command '%s'; did you mean '%s'?", name, suggestion.best);
    else
        usage_error("unknown command '%s'; 'hawser exec HOST COMMAND' runs one on a host, and "
                    "'hawser shell HOST' opens a shell",
                    name);
    return NULL;
}

static void print_overview(int fd)
{
    output_printf(fd, "Commands, terminals, files and tunnels over shared SSH connections.\n\n"
                      "Usage: hawser COMMAND [options] ...\n\nCommands:\n");
    for (const struct command *const *command = commands; *command; command++)
        if ((*command)->summary)
            output_printf(fd, "  %-8s%s\n", (*command)->name, (*command)->summary);
    output_printf(fd, "\nExamples:\n"
                      "  hawser exec web1 uptime\n"
                      "  hawser cp -r site web1:/srv/\n"
                      "  hawser tunnel -L 5432:localhost:5432 db1\n\n"
                      "See 'hawser COMMAND --help', 'hawser help options' and "
                      "'hawser --version'.\n");
}

static void print_lines(const char *lines, const char *first, const char *others, const char *name)
{
    do {
        int length = (int)strcspn(lines, "\n");
        output_printf(1, "%s%s%s%.*s\n", first, name, *name ? " " : "", length, lines);
        lines += length + (lines[length] == '\n');
        first = others;
    } while (*lines);
}

static void print_help(const struct command *command)
{
    print_lines(command->usage ? command->usage : "", "Usage: hawser ", "       hawser ",
                command->name);
    if (command->summary)
        output_printf(1, "%s\n", command->summary);
    if (command->options) {
        output_printf(1, "\nOptions:\n");
        options_print(command->options);
    }
    output_printf(1, "\nCommon options (see 'hawser help options'):\n");
    options_print_names(common_tables[command->common]);
    if (command->examples) {
        output_printf(1, "\nExamples:\n");
        print_lines(command->examples, "  ", "  ", "");
    }
}

static void print_common_options(void)
{
    output_printf(1, "Common options:\n");
    for (const struct option_spec *const *table = common_tables[COMMON_SSH]; *table; table++)
        options_print(*table);
    output_printf(1, "\nGuards, with their defaults:");
    for (hawser_guard guard = 0; hawser_guard_name(guard); guard++)
        output_printf(1, "%s  %s=%u", guard % 3 ? "" : "\n", hawser_guard_name(guard),
                      run.settings.client.guards[guard]);
    output_printf(1, "\n");
}

static int run_help(struct session *session, int argc, char **argv)
{
    (void)session;
    if (argc == 0) {
        print_overview(1);
    } else if (strcmp(argv[0], "options") == 0) {
        print_common_options();
    } else {
        const struct command *command = find_command(argv[0]);
        if (!command)
            return EXIT_USAGE;
        print_help(command);
    }
    return 0;
}

const struct command help_command = {
    .name = "help",
    .summary = "Describe a command, or the options that all share",
    .usage = "[COMMAND | options]",
    .examples = "hawser help cp\nhawser help options",
    .common = COMMON_LOCAL,
    .run = run_help,
};

static int print_version(void)
{
    char libraries[160];
    hawser_library_versions(libraries, sizeof libraries);
    output_printf(1, "hawser %s\n%s, jansson %s\n", hawser_version(), libraries,
                  jansson_version_str());
    return 0;
}

static int run_command(int argc, char **argv)
{
    if (argc < 1 || strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0) {
        print_overview(argc < 1 ? 2 : 1);
        return argc < 1 ? EXIT_USAGE : 0;
    }
    if (strcmp(argv[0], "--version") == 0 || strcmp(argv[0], "-V") == 0 ||
        strcmp(argv[0], "version") == 0)
        return print_version();
    const struct command *command = find_command(argv[0]);
    if (!command)
        return EXIT_USAGE;
    if (command != &help_command)
        output_set_command(command->name);

    const struct option_spec *const *common = common_tables[command->common];
    const struct option_spec *tables[] = {command->options, common[0], common[1],
                                          common[2],        common[3], NULL};
    int first_word =
        options_parse(command->options ? tables : common, &run.settings.ssh_flags, argc, argv);
    if (first_word < 0)
        return EXIT_USAGE;
    if (wants_help) {
        print_help(command);
        return 0;
    }
    /* Web pages and word processors turn hyphens into en and em dashes. */
    const char *word = first_word < argc ? argv[first_word] : "";
    if (command->common == COMMON_SSH &&
        (strncmp(word, "\u2013", 3) == 0 || strncmp(word, "\u2014", 3) == 0))
        return usage_error("'%s' begins with a long dash; type an option with - or --", word);
    output_set_verbosity(run.settings.quiet, run.settings.verbosity);
    return command->run(&run, argc - first_word, argv + first_word);
}

int main(int argc, char **argv)
{
    session_init(&run, "hawser");
    return session_finish(&run, run_command(argc - 1, argv + 1));
}
