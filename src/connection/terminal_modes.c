#include <hawser/terminal.h>

#include <libssh/libssh.h>

bool hawser_terminal_sends_modes(void)
{
    return LIBSSH_VERSION_INT >= SSH_VERSION_INT(0, 11, 0);
}
