#ifndef PORT_CONFIG_H
#define PORT_CONFIG_H

#include "clock_config.h"

#define BOARD_CHANNELS 64
#define BOARD_QUEUE 256
#define BOARD_WINDOW 1024
#define BOARD_SHOTS_PER_S 2000 /* measured: see README.md */

#endif
