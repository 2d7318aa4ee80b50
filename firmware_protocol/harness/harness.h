/* Runs a board in simulated time, steered by lines on stdin. Times are nanoseconds since power-on.
 *
 *   in                                    out
 *   run TIME                              tx HEX (what the board sent meanwhile; always last)
 *   rx HEX                                clock TIME TICK (at each boot)
 *   interlocks BITS                       valves TIME HEX64
 *   encoder COUNTS_PER_S                  outputs TIME FEEDER DIVERT LIGHT
 *   reset 0                               masked CYCLES (a new longest time with interrupts off)
 *   hang WITH_INTERRUPTS_OFF              stack BYTES (a new least room between the stack and the variables)
 *   relays ACTIVE_LOW (1 feeder, 2 divert, 4 light)
 */
#ifndef HARNESS_H
#define HARNESS_H

#include <stdbool.h>
#include <stdint.h>

extern uint8_t open_interlocks, active_low_relays;
extern uint32_t encoder_counts_per_s;

void harness_note_sent(uint8_t byte);
void harness_note_clock(uint64_t ns, uint32_t tick);
void harness_note_pins(uint64_t ns, uint64_t valves, bool feeder, bool divert, bool light);

/* Supplied by host.c or simavr.c. */
void target_start(char **arguments);
void target_run(uint64_t until_ns);
void target_receive(uint8_t byte);
void target_reset(void);
void target_hang(bool with_interrupts_off);

#endif
