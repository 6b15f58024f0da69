#ifndef HAWSER_PROMPT_H
#define HAWSER_PROMPT_H

#include <hawser/client.h>

#endif
