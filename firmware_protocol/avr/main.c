/* The port for 16 MHz AVRs, with the valves on a chain of shift registers. A chip's pins and timers are in its chip.h.
 *
 * One timer is the clock and times the edges, one counts the encoder, and one wakes the loop.
 */
#include <avr/eeprom.h>
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <avr/wdt.h>
#include <string.h>
#include <util/atomic.h>

#include "board.h"
#include "chip.h"

#define BAUD BOARD_BAUD
#define BAUD_TOL 3 /* 115200 is 2.1% off at 16 MHz */
#include <util/setbaud.h>

_Static_assert(BOARD_BAUD <= 500000, "above 500000 baud the UART can overrun while the valves are shifted out");

/* The bits of CHAIN_PORT and of OUTPUT_PORT. The Makefile's ACTIVE_LOW is made of the last three. */
enum { CHAIN_DATA = 1, CHAIN_CLOCK = 2, CHAIN_LATCH = 4 };
enum { VALVES_OFF = 1, FEEDER = 2, ACCEPT = 4, LIGHT = 8 };

enum {
    MERGE_TICKS = 9, /* edges nearer than one interrupt's length go out together */
    EDGES = 64,
    WAKE_TICKS = 50,
    WAKES_UNTIL_HUNG = 125, /* 25 ms */
    DEBOUNCE_TICKS = BOARD_TICK_HZ / 500,
    BYTES_PER_SERVICE = 16,
};
_Static_assert(BOARD_LEAD_TICKS / MERGE_TICKS < EDGES - 1, "the edges of one lead must fit");

#define HUNG 0x48554E47UL

typedef struct {
    uint16_t tick;
    uint8_t valves[BOARD_VALVE_BYTES];
} Edge;

static Edge edges[EDGES];
static volatile uint8_t edges_out, edges_in;
static volatile uint8_t received[RECEIVED_BYTES];
static volatile uint16_t received_in, frame_ended;
static volatile uint32_t last_words __attribute__((section(".noinit")));
static volatile uint8_t wakes_missed;
static uint32_t EEMEM boots;

uint32_t port_now(void) {
    static uint32_t now = FIRST_TICK;
    uint16_t count;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { count = CLOCK_COUNT; }
    return now += (uint16_t)(count - (uint16_t)now); /* the watchdog is shorter than the timer's wrap */
}

uint32_t port_frame_ended(void) {
    uint16_t ended;
    ATOMIC_BLOCK(ATOMIC_FORCEON) { ended = frame_ended; }
    uint32_t now = port_now();
    return now - (uint16_t)((uint16_t)now - ended);
}

uint16_t port_encoder(void) { return chip_encoder(); }

/* A contact must be open for 2 ms, so that a solenoid's spike does not stop the line. */
uint8_t port_interlocks(void) {
    static enum { CLOSED, OPENING, OPEN } state = OPEN;
    static uint16_t opened;
    uint8_t open = chip_open_contacts();
    if (!open) {
        state = CLOSED;
    } else if (state == CLOSED) {
        state = OPENING;
        opened = (uint16_t)port_now();
    } else if ((uint16_t)((uint16_t)port_now() - opened) >= DEBOUNCE_TICKS) {
        state = OPEN;
    }
    return state == OPEN ? open : 0;
}

#define SHIFT_BIT(byte, bit)                               \
    do {                                                   \
        CHAIN_PORT = 0;                                    \
        if ((byte) & 1 << (bit)) CHAIN_PORT = CHAIN_DATA;  \
        CHAIN_PIN = CHAIN_CLOCK; /* writing PIN toggles */ \
    } while (0)

/* Unrolled and inlined, since the UART waits meanwhile. The last channel goes first. */
static inline __attribute__((always_inline)) void shift_out(const uint8_t *valves) {
    for (const uint8_t *at = valves + BOARD_VALVE_BYTES; at != valves;) {
        uint8_t byte = *--at;
        SHIFT_BIT(byte, 7);
        SHIFT_BIT(byte, 6);
        SHIFT_BIT(byte, 5);
        SHIFT_BIT(byte, 4);
        SHIFT_BIT(byte, 3);
        SHIFT_BIT(byte, 2);
        SHIFT_BIT(byte, 1);
        SHIFT_BIT(byte, 0);
    }
    CHAIN_PORT = 0;
    CHAIN_PORT = CHAIN_LATCH;
    CHAIN_PORT = 0;
}

/* With interrupts off. A match that has already gone by would not come for another 262 ms. */
static inline __attribute__((always_inline)) void time_edge(uint16_t tick) {
    uint16_t match = tick - SHIFT_TICKS, soonest = CLOCK_COUNT + 2;
    CLOCK_MATCH = (int16_t)(match - soonest) < 0 ? soonest : match;
}

/* Always enabled, so it also comes once a wrap with nothing to do. */
ISR(CLOCK_MATCH_vect) {
    uint8_t out = edges_out;
    if (out == edges_in) return;
    if ((int16_t)(edges[out].tick - CLOCK_COUNT) <= SHIFT_TICKS) {
        shift_out(edges[out].valves);
        edges_out = out = (out + 1) % EDGES;
    }
    if (out != edges_in) time_edge(edges[out].tick);
}

void port_schedule_valves(uint32_t tick, const uint8_t valves[BOARD_VALVE_BYTES]) {
    uint8_t in = edges_in;
    Edge *last = &edges[(uint8_t)(in - 1) % EDGES], *edge = &edges[in];
    bool near = (uint16_t)((uint16_t)tick - last->tick) < MERGE_TICKS;
    ATOMIC_BLOCK(ATOMIC_FORCEON) {
        bool idle = in == edges_out;
        if (near && !idle) {
            edge = last;
        } else {
            edge->tick = (uint16_t)tick;
            edges_in = (in + 1) % EDGES;
            if (idle) time_edge(edge->tick);
        }
        memcpy(edge->valves, valves, BOARD_VALVE_BYTES);
    }
}

/* A relay's pin is driven only while it is on. Off, it floats as it does in a reset, so a relay that is on at the other
 * level than this image was built for never switches on. */
static void drive_outputs(uint8_t flags) {
    uint8_t on = 0;
    if (flags & FLAG_FEEDER) on |= FEEDER;
    if (flags & FLAG_ACCEPT) on |= ACCEPT;
    if (flags & FLAG_LIGHT) on |= LIGHT;
    OUTPUT_DDR &= on | VALVES_OFF;
    OUTPUT_PORT = (on & ~ACTIVE_LOW) | (flags & FLAG_ARMED ? 0 : VALVES_OFF);
    OUTPUT_DDR = on | VALVES_OFF;
}

void port_set_outputs(uint8_t flags) {
    static const uint8_t ALL_CLOSED[BOARD_VALVE_BYTES];
    drive_outputs(flags);
    if (flags & FLAG_ARMED) return;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { edges_out = edges_in = 0; }
    shift_out(ALL_CLOSED); /* the registers power up holding anything */
}

/* An overrun spoils frames, which the checksum catches. */
ISR(RECEIVE_vect) {
    uint16_t in = received_in;
    uint8_t byte = UDR0;
    if (byte == BOARD_FRAME_END) frame_ended = CLOCK_COUNT;
    received[in] = byte;
    received_in = (in + 1) % RECEIVED_BYTES;
}

/* Ends a hang by starting the program again, before the hardware watchdog does. That would go through the bootloader,
 * which hides the cause and which the host's polls can trap. It is left for hangs with interrupts off. */
ISR(WAKE_vect) {
    if (++wakes_missed < WAKES_UNTIL_HUNG) return;
    drive_outputs(0);
    CLOCK_CONTROL = 0;
    last_words = HUNG;
    wdt_reset();
    __asm__ volatile("jmp 0");
}

static uint8_t start_watchdog(void) {
    bool hung = last_words == HUNG || MCUSR & _BV(WDRF);
    last_words = 0;
    MCUSR = 0;
    wdt_enable(WDTO_30MS);
    return hung ? FAULT_WATCHDOG : FAULT_NONE;
}

static void start_pins(void) {
    drive_outputs(0);
    CHAIN_DDR = CHAIN_DATA | CHAIN_CLOCK | CHAIN_LATCH;
    chip_start_inputs();
}

/* After a bootloader or a hang, the registers are not as a reset leaves them. */
static void start_timers_and_uart(void) {
    chip_start_timers(WAKE_TICKS);
    CLOCK_COUNT = 0;
    UCSR0A = USE_2X ? _BV(U2X0) : 0;
    UCSR0C = _BV(UCSZ01) | _BV(UCSZ00);
    UBRR0 = UBRR_VALUE;
    UCSR0B = _BV(RXCIE0) | _BV(RXEN0) | _BV(TXEN0);
}

/* Each returns whether there may be more to do. */
static bool receive_some(void) {
    static uint16_t out;
    uint16_t in;
    ATOMIC_BLOCK(ATOMIC_FORCEON) { in = received_in; }
    bool any = out != in;
    for (uint8_t count = 0; count < BYTES_PER_SERVICE && out != in; count++) {
        board_receive(received[out]);
        out = (out + 1) % RECEIVED_BYTES;
    }
    return any;
}

static bool transmit_some(void) {
    uint8_t byte;
    for (uint8_t count = 0; count < BYTES_PER_SERVICE && UCSR0A & _BV(UDRE0); count++) {
        if (!board_transmit(&byte)) return false;
        UDR0 = byte;
    }
    return true;
}

int main(void) {
    start_pins();
    uint8_t fault = start_watchdog();
    uint32_t boot_id = eeprom_read_dword(&boots) + 1;
    eeprom_update_dword(&boots, boot_id); /* at most 14 ms */
    start_timers_and_uart();
    board_init(boot_id, fault);
    set_sleep_mode(SLEEP_MODE_IDLE);
    sei();
    for (;;) {
        wdt_reset();
        wakes_missed = 0;
        chip_encoder(); /* a narrow counter must not wrap unseen */
        board_service();
        bool receiving = receive_some();
        if (!transmit_some() && !receiving) sleep_mode();
    }
}
