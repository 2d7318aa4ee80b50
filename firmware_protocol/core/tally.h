/* What became of each recent shot, and the counters. */
#ifndef TALLY_H
#define TALLY_H

#include "board.h"

typedef enum {
    COUNT_FIRED,
    COUNT_LATE,
    COUNT_FAR,
    COUNT_OVERFLOW,
    COUNT_DUPLICATE,
    COUNT_LIMITED,
    COUNT_INVALID,
    COUNT_CANCELLED,
    COUNT_BAD_FRAMES,
    COUNTERS
} Counter;

extern uint16_t tally_counts[COUNTERS];

void tally_forget_shots(void);
/* Marks a shot as queued. Returns false, and counts a duplicate, if it has been seen before or is too old to tell. */
bool tally_admit(uint16_t number);
/* COUNT_FIRED marks it as fired, and any other counter as refused. */
void tally_finish(uint16_t number, Counter counter);
/* The states of the four shots that share a byte with this one. */
uint8_t tally_states(uint16_t number);

#endif
