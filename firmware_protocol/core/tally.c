#include "tally.h"

#include <string.h>

_Static_assert(BOARD_WINDOW >= 16 && BOARD_WINDOW <= 16384 && !(BOARD_WINDOW & (BOARD_WINDOW - 1)),
               "BOARD_WINDOW must be a power of two from 16 to 16384");

/* Each state four times over, to be masked. */
enum { ALL_QUEUED = 0x55, ALL_FIRED = 0xAA, ALL_REFUSED = 0xFF };
static const uint8_t STATE_MASKS[4] = {0x03, 0x0C, 0x30, 0xC0};

uint16_t tally_counts[COUNTERS];
static uint8_t states[BOARD_WINDOW / 4];
static uint16_t window_end; /* a multiple of 4, past the newest shot */

static uint8_t *byte_of(uint16_t number) { return &states[number % BOARD_WINDOW / 4]; }

static bool in_window(uint16_t number) { return (uint16_t)(window_end - 1 - number) < BOARD_WINDOW; }

static void set_state(uint16_t number, uint8_t all) {
    uint8_t *byte = byte_of(number), mask = STATE_MASKS[number % 4];
    *byte = (uint8_t)((*byte & ~mask) | (all & mask));
}

void tally_forget_shots(void) {
    memset(states, 0, sizeof states);
    window_end = 0;
}

bool tally_admit(uint16_t number) {
    uint16_t ahead = (uint16_t)(number - window_end);
    if (ahead >= BOARD_WINDOW && ahead < 0x8000) {
        tally_forget_shots();
        window_end = number & 0xFFFC;
    }
    while ((uint16_t)(number - window_end) < 0x8000) {
        *byte_of(window_end) = 0;
        window_end = (uint16_t)(window_end + 4);
    }
    if (!in_window(number) || *byte_of(number) & STATE_MASKS[number % 4]) {
        tally_counts[COUNT_DUPLICATE]++;
        return false;
    }
    set_state(number, ALL_QUEUED);
    return true;
}

void tally_finish(uint16_t number, Counter counter) {
    tally_counts[counter]++;
    if (in_window(number)) set_state(number, counter == COUNT_FIRED ? ALL_FIRED : ALL_REFUSED);
}

uint8_t tally_states(uint16_t number) { return in_window(number) ? *byte_of(number) : 0; }
