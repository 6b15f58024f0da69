#ifndef HAWSER_TERMINAL_H
#define HAWSER_TERMINAL_H

#include <hawser/client.h>

#endif
