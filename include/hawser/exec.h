#ifndef HAWSER_EXEC_H
#define HAWSER_EXEC_H

#include <hawser/client.h>

#endif
