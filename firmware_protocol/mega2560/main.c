/* The port for the Arduino Mega 2560: 64 valves on a chain of eight shift registers.
 *
 * Timer 3 is the clock and times the edges; it yields to the UART, where timer 1 would not. Timer 5 counts the
 * encoder, and timer 0 wakes the loop.
 */
#include <avr/eeprom.h>
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <avr/wdt.h>
#include <string.h>
#include <util/atomic.h>

#include "board.h"
#include "pins.h"

#define BAUD BOARD_BAUD
#define BAUD_TOL 3 /* 115200 is 2.1% off at 16 MHz */
#include <util/setbaud.h>

_Static_assert(BOARD_BAUD <= 500000, "above 500000 baud the UART can overrun while the valves are shifted out");

enum {
    SHIFT_TICKS = 6, /* from the timer's match to the latch */
    MERGE_TICKS = 9, /* edges nearer than one interrupt's length go out together */
    EDGES = 64,
    WAKE_TICKS = 50,
    WAKES_UNTIL_HUNG = 125, /* 25 ms */
    DEBOUNCE_TICKS = BOARD_TICK_HZ / 500,
    RECEIVED_BYTES = 1024,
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
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { count = TCNT3; }
    return now += (uint16_t)(count - (uint16_t)now); /* the watchdog is shorter than the timer's wrap */
}

uint32_t port_frame_ended(void) {
    uint16_t ended;
    ATOMIC_BLOCK(ATOMIC_FORCEON) { ended = frame_ended; }
    uint32_t now = port_now();
    return now - (uint16_t)((uint16_t)now - ended);
}

uint16_t port_encoder(void) { return TCNT5; }

/* A contact must be open for 2 ms, so that a solenoid's spike does not stop the line. */
uint8_t port_interlocks(void) {
    static enum { CLOSED, OPENING, OPEN } state = OPEN;
    static uint16_t opened;
    uint8_t open = PINK & INTERLOCKS;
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

#define SHIFT_BIT(byte, bit)                           \
    do {                                               \
        PORTA = 0;                                     \
        if ((byte) & 1 << (bit)) PORTA = CHAIN_DATA;   \
        PINA = CHAIN_CLOCK; /* writing PIN toggles */  \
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
    PORTA = 0;
    PORTA = CHAIN_LATCH;
    PORTA = 0;
}

/* With interrupts off. A match that has already gone by would not come for another 262 ms. */
static inline __attribute__((always_inline)) void time_edge(uint16_t tick) {
    uint16_t match = tick - SHIFT_TICKS, soonest = TCNT3 + 2;
    OCR3A = (int16_t)(match - soonest) < 0 ? soonest : match;
}

/* Always enabled, so it also comes once a wrap with nothing to do. */
ISR(TIMER3_COMPA_vect) {
    uint8_t out = edges_out;
    if (out == edges_in) return;
    if ((int16_t)(edges[out].tick - TCNT3) <= SHIFT_TICKS) {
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

void port_set_outputs(uint8_t flags) {
    static const uint8_t ALL_CLOSED[BOARD_VALVE_BYTES];
    uint8_t others = (flags & FLAG_FEEDER ? FEEDER_ON : 0) | (flags & FLAG_LIGHT ? LIGHT_ON : 0);
    PORTC = others | (flags & FLAG_ACCEPT ? DIVERT_OFF : 0) | (flags & FLAG_ARMED ? 0 : VALVES_OFF);
    if (flags & FLAG_ARMED) return;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { edges_out = edges_in = 0; }
    shift_out(ALL_CLOSED); /* the registers power up holding anything */
}

/* An overrun spoils frames, which the checksum catches. */
ISR(USART0_RX_vect) {
    uint16_t in = received_in;
    uint8_t byte = UDR0;
    if (byte == BOARD_FRAME_END) frame_ended = TCNT3;
    received[in] = byte;
    received_in = (in + 1) % RECEIVED_BYTES;
}

/* The watchdog resets a hung chip by itself. This only leaves the cause, since the Arduino bootloader clears MCUSR. */
ISR(TIMER0_COMPA_vect) {
    if (++wakes_missed < WAKES_UNTIL_HUNG) return;
    PORTC = VALVES_OFF;
    last_words = HUNG;
    for (;;) {
    }
}

static uint8_t start_watchdog(void) {
    bool hung = last_words == HUNG || MCUSR & _BV(WDRF);
    last_words = 0;
    MCUSR = 0;
    wdt_enable(WDTO_30MS);
    return hung ? FAULT_WATCHDOG : FAULT_NONE;
}

static void start_pins(void) {
    PORTC = VALVES_OFF;
    DDRC = VALVES_OFF | FEEDER_ON | DIVERT_OFF | LIGHT_ON;
    DDRA = CHAIN_DATA | CHAIN_CLOCK | CHAIN_LATCH;
    PORTK = INTERLOCKS;
    PORTL = ENCODER;
}

static void start_timers_and_uart(void) {
    TCCR3B = _BV(CS31) | _BV(CS30);
    TIMSK3 = _BV(OCIE3A);
    TCCR5B = _BV(CS52) | _BV(CS51) | _BV(CS50);
    TCCR0A = _BV(WGM01);
    TCCR0B = _BV(CS01) | _BV(CS00);
    OCR0A = WAKE_TICKS - 1;
    TIMSK0 = _BV(OCIE0A);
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
        board_service();
        bool receiving = receive_some();
        if (!transmit_some() && !receiving) sleep_mode();
    }
}
