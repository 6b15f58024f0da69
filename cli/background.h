/* ssh's -f. A process with threads cannot fork, so it forks first, and the parent waits. */
#ifndef CLI_BACKGROUND_H
#define CLI_BACKGROUND_H

#include <stdbool.h>

/* Returns only in the child, or false with errno set. The parent exits with 0 after
 * background_detach, or else as the child does: with 255 if that was killed. */
bool background_begin(void);

/* Does nothing unless background_begin was called. */
void background_detach(void);

#endif
