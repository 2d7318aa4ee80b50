#ifndef PORT_CONFIG_H
#define PORT_CONFIG_H

#include "clock_config.h"

#define BOARD_CHANNELS 16
#define BOARD_QUEUE 40
#define BOARD_WINDOW 256
#define BOARD_SHOTS_PER_S 600 /* measured: see README.md */

#endif
