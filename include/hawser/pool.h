#ifndef HAWSER_POOL_H
#define HAWSER_POOL_H

#include <hawser/client.h>

#endif
