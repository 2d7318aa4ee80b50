#ifndef PORT_CONFIG_H
#define PORT_CONFIG_H

/* BOARD_BAUD comes from the Makefile. */
#define BOARD_TICK_HZ 250000UL
#define BOARD_CHANNELS 64
#define BOARD_QUEUE 256
#define BOARD_WINDOW 1024
#define BOARD_LEAD_TICKS 500 /* 2 ms */

/* The clock starts a second before it wraps, so every run shows that the wrap is harmless. */
#define FIRST_TICK 0xFFFC0000UL

#endif
