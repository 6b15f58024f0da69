#ifndef HAWSER_EXCLUSIVE_H
#define HAWSER_EXCLUSIVE_H

#include <hawser/client.h>

#endif
