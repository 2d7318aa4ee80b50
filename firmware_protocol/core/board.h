/* The ejector board, as in PROTOCOL.md. Portable C11 with no allocation.
 *
 * A port supplies port_config.h and the port_ functions, and calls the board_ functions from one loop, never from an
 * interrupt. The core works BOARD_LEAD_TICKS ahead of the clock and hands the port each change of the valves with its
 * tick, so an edge is as punctual as the port's timer, however busy the loop is.
 */
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>
#include <stdint.h>

#include "port_config.h"

#define BOARD_FRAME_END 0xC0
#define BOARD_VALVE_BYTES ((BOARD_CHANNELS + 7) / 8)

enum { FLAG_FEEDER = 1, FLAG_LIGHT = 2, FLAG_ARMED = 4, FLAG_CONFIGURED = 8, FLAG_ACCEPT = 16 };
enum { INTERLOCK_EMERGENCY_STOP = 1, INTERLOCK_DOOR = 2, INTERLOCK_AIR = 4 };
enum { FAULT_NONE, FAULT_HEARTBEAT, FAULT_EMERGENCY_STOP, FAULT_DOOR, FAULT_AIR, FAULT_WATCHDOG };

/* boot_id must differ from the last boot's. fault is FAULT_WATCHDOG after a hang. */
void board_init(uint32_t boot_id, uint8_t fault);
/* Call several times in each BOARD_LEAD_TICKS. */
void board_service(void);
void board_receive(uint8_t byte);
/* Gives the next byte for the host, if there is one. */
bool board_transmit(uint8_t *byte);

uint32_t port_now(void);
/* When the latest BOARD_FRAME_END came in, for the host's clock fit. port_now() will do if bytes never wait. */
uint32_t port_frame_ended(void);
/* The INTERLOCK_ bits of the inputs that are open. */
uint8_t port_interlocks(void);
uint16_t port_encoder(void);
/* From `tick` on, channel n is open if bit n % 8 of valves[n / 8] is set. Ticks never go backwards. */
void port_schedule_valves(uint32_t tick, const uint8_t valves[BOARD_VALVE_BYTES]);
/* Without FLAG_ARMED: closes the valves at once and forgets what is scheduled. Without FLAG_ACCEPT: diverts. */
void port_set_outputs(uint8_t flags);

static inline bool tick_before(uint32_t tick, uint32_t other) { return (tick - other) & 0x80000000u; }

#endif
