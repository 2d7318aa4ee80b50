/* The pins of the Arduino Uno and Nano, as in README.md, and their timers. D13 is unused: the bootloader blinks it. */
#ifndef CHIP_H
#define CHIP_H

#include <avr/io.h>

/* D8 data, D9 clock, D10 latch. The port is written whole, so D11-D13 must stay free. */
#define CHAIN_PORT PORTB
#define CHAIN_DDR DDRB
#define CHAIN_PIN PINB

/* A0 valves off, A1 feeder, A2 divert, A3 light. A4 and A5 must stay free. */
#define OUTPUT_PORT PORTC
#define OUTPUT_DDR DDRC

/* Timer 1 goes before the UART, but two registers are shifted out in less than one byte's time. */
#define CLOCK_CONTROL TCCR1B
#define CLOCK_COUNT TCNT1
#define CLOCK_MATCH OCR1A
#define CLOCK_MATCH_vect TIMER1_COMPA_vect
#define WAKE_vect TIMER2_COMPA_vect
#define RECEIVE_vect USART_RX_vect

#define SHIFT_TICKS 2 /* from the timer's match to the latch */
#define RECEIVED_BYTES 128

/* D5-D7 */
static inline uint8_t chip_open_contacts(void) { return PIND >> PD5; }

/* D4 clocks timer 0, which has only 8 bits, so this must be called at least once in 255 pulses. */
static inline uint16_t chip_encoder(void) {
    static uint16_t count;
    return count += (uint8_t)(TCNT0 - (uint8_t)count);
}

static inline void chip_start_inputs(void) {
    PORTD = _BV(PD4) | _BV(PD5) | _BV(PD6) | _BV(PD7);
    TCCR0B = _BV(CS02) | _BV(CS01) | _BV(CS00);
}

/* Both count every 64th cycle. */
static inline void chip_start_timers(uint8_t wake_ticks) {
    TCCR1B = _BV(CS11) | _BV(CS10);
    TIMSK1 = _BV(OCIE1A);
    TCCR2A = _BV(WGM21);
    TCCR2B = _BV(CS22);
    OCR2A = wake_ticks - 1;
    TIMSK2 = _BV(OCIE2A);
}

#endif
