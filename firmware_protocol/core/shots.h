/* The queue of shots, and the valves with their limits. */
#ifndef SHOTS_H
#define SHOTS_H

#include "board.h"

#define DUTY_UNIT 16

typedef struct {
    uint16_t channels;
    uint32_t heartbeat_ticks, horizon_ticks, max_pulse_ticks;
    uint16_t duty_cost;
    uint32_t duty_credit_ticks;
} Limits;

extern Limits limits;

void shots_init(void);
/* Queues a new shot, or refuses it. */
void shots_add(uint16_t number, uint32_t opens, uint32_t length, uint16_t first, uint16_t count);
void shots_service(uint32_t now);
/* Refuses every shot that had not finished when the port closed the valves, at `now`. */
void shots_cancel(uint32_t now);

#endif
