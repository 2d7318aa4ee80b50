/* The Arduino Mega 2560's pins, as in README.md, and its timers. */
#ifndef CHIP_H
#define CHIP_H

#include <avr/io.h>

/* D22 data, D23 clock, D24 latch. The port is written whole, so D25-D29 must stay free. */
#define CHAIN_PORT PORTA
#define CHAIN_DDR DDRA
#define CHAIN_PIN PINA

/* D37 valves off, D36 feeder, D35 divert, D34 light. D30-D33 must stay free. */
#define OUTPUT_PORT PORTC
#define OUTPUT_DDR DDRC

/* Timer 3 yields to the UART, where timer 1 would not. */
#define CLOCK_CONTROL TCCR3B
#define CLOCK_COUNT TCNT3
#define CLOCK_MATCH OCR3A
#define CLOCK_MATCH_vect TIMER3_COMPA_vect
#define WAKE_vect TIMER0_COMPA_vect
#define RECEIVE_vect USART0_RX_vect

#define SHIFT_TICKS 6 /* from the timer's match to the latch */
#define RECEIVED_BYTES 1024

/* A8-A10 */
static inline uint8_t chip_open_contacts(void) { return PINK & 0x07; }

/* D47 clocks timer 5. */
static inline uint16_t chip_encoder(void) { return TCNT5; }

static inline void chip_start_inputs(void) {
    PORTK = 0x07;
    PORTL = _BV(PL2);
    TCCR5B = _BV(CS52) | _BV(CS51) | _BV(CS50);
}

/* Both count every 64th cycle. */
static inline void chip_start_timers(uint8_t wake_ticks) {
    TCCR3B = _BV(CS31) | _BV(CS30);
    TIMSK3 = _BV(OCIE3A);
    TCCR0A = _BV(WGM01);
    TCCR0B = _BV(CS01) | _BV(CS00);
    OCR0A = wake_ticks - 1;
    TIMSK0 = _BV(OCIE0A);
}

#endif
