/* The wiring of README.md, as bits of the chip's ports. */
#ifndef PINS_H
#define PINS_H

/* Port A, to the chain of shift registers. It is written whole, so D25-D29 must stay free. */
#define CHAIN_DATA (1 << 0)  /* D22 */
#define CHAIN_CLOCK (1 << 1) /* D23 */
#define CHAIN_LATCH (1 << 2) /* D24 */

/* Port C */
#define VALVES_OFF (1 << 0) /* D37, pulled up */
#define FEEDER_ON (1 << 1)  /* D36, pulled down, like the next two */
#define DIVERT_OFF (1 << 2) /* D35 */
#define LIGHT_ON (1 << 3)   /* D34 */

/* Port K: A8-A10, in the order of the INTERLOCK_ bits. A closed contact holds its pin low. */
#define INTERLOCKS 0x07

/* Port L: D47, which clocks timer 5. */
#define ENCODER (1 << 2)

#endif
