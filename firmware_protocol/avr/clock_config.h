/* The clock of every AVR port. BOARD_BAUD comes from the Makefile. */
#ifndef CLOCK_CONFIG_H
#define CLOCK_CONFIG_H

#define BOARD_TICK_HZ 250000UL
#define BOARD_LEAD_TICKS 500 /* 2 ms */

/* The clock starts a second before it wraps, so every run shows that the wrap is harmless. */
#define FIRST_TICK 0xFFFC0000UL

#endif
