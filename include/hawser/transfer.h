#ifndef HAWSER_TRANSFER_H
#define HAWSER_TRANSFER_H

#include <hawser/client.h>

#endif
