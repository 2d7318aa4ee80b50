/* The core on the host. Its figures differ from the chips' on purpose, so that nothing comes to rely on those. */
#ifndef PORT_CONFIG_H
#define PORT_CONFIG_H

#define BOARD_TICK_HZ 2000000
#define BOARD_BAUD 0
#define BOARD_CHANNELS 64
#define BOARD_QUEUE 300
#define BOARD_WINDOW 2048
#define BOARD_LEAD_TICKS 2000
#define BOARD_SHOTS_PER_S 3000

#define FIRST_TICK (0u - BOARD_TICK_HZ)

#endif
