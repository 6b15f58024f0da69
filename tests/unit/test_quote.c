/* Random arguments, through what we would send and each real shell. */
#include "exec/command.h"

#include <fcntl.h>
#include <setjmp.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { ROUNDS = 30, WORDS = 6, WORD_BYTES = 12 };

static void run_shell(const char *shell, const char *line, struct buffer *out)
{
    int ends[2], status = -1;
    pid_t pid = 0;
    posix_spawn_file_actions_t actions;
    assert_int_equal(pipe(ends), 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const char *argv[] = {shell, "-c", line, NULL};
    const char *environment[] = {"PATH=/usr/bin:/bin", "HOME=/dev/null", "LANG=C.UTF-8", NULL};
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    assert_int_equal(posix_spawnp(&pid, shell, &actions, NULL, (char **)argv, (char **)environment),
                     0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    char piece[256];
    for (ssize_t got; (got = read(ends[0], piece, sizeof piece)) > 0;)
        buffer_add(out, piece, (size_t)got);
    close(ends[0]);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, 0);
}

static void arguments_survive(void **state)
{
    /* Words without the last two take a shorter way. */
    static const char awkward[] = "'\"!$`*?~^%=#;&|(){}[]<> \t\r-a\xc3\xa9\xef\x98\x80\\\n";
    unsigned seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        char words[WORDS][WORD_BYTES + 1] = {0};
        const char *argv[WORDS + 3] = {"printf", "<%s>"};
        struct buffer expected = {0}, out = {0};
        for (size_t i = 0; i < WORDS; i++) {
            for (int at = rand_r(&seed) % WORD_BYTES; at--;)
                words[i][at] = round % 3 == 2
                                   ? (char)(1 + rand_r(&seed) % 255)
                                   : awkward[rand_r(&seed) % (sizeof awkward - 1 - round % 3 * 2)];
            argv[i + 2] = words[i];
            buffer_printf(&expected, "<%s>", words[i]);
        }
        struct command_line line = {0};
        assert_int_equal(command_line_build(&line, &(hawser_exec_options){.argv = argv}, NULL), 0);
        run_shell(*state, line.text.data, &out);
        assert_string_equal(out.data, expected.data);
        command_line_free(&line);
        buffer_free(&expected);
        buffer_free(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"dash", arguments_survive, .initial_state = (void *)"dash"},
        {"bash", arguments_survive, .initial_state = (void *)"bash"},
        {"zsh", arguments_survive, .initial_state = (void *)"zsh"},
        {"fish", arguments_survive, .initial_state = (void *)"fish"},
        {"tcsh", arguments_survive, .initial_state = (void *)"tcsh"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
