/* SLIP framing with a CRC-32, a byte at a time, so that no call takes long. */
#ifndef FRAME_H
#define FRAME_H

#include <stdbool.h>
#include <stdint.h>

#define FRAME_MAX_BYTES 176 /* kind, body and checksum */

typedef enum { FRAME_UNFINISHED, FRAME_WHOLE, FRAME_BAD } FrameEnd;

void frame_init(void);

/* After FRAME_WHOLE, *message is the kind and the body until the next call. */
FrameEnd frame_receive(uint8_t byte, const uint8_t **message, uint8_t *size);

/* Where to write a message, or NULL while the last is still going out. frame_send takes its end. */
uint8_t *frame_begin(void);
void frame_send(const uint8_t *end);
bool frame_transmit(uint8_t *byte);

static inline uint16_t get16(const uint8_t *at) { return (uint16_t)(at[0] | (uint16_t)at[1] << 8); }
static inline uint32_t get32(const uint8_t *at) { return get16(at) | (uint32_t)get16(at + 2) << 16; }

static inline uint8_t *put16(uint8_t *at, uint16_t value) {
    at[0] = (uint8_t)value;
    at[1] = (uint8_t)(value >> 8);
    return at + 2;
}

static inline uint8_t *put32(uint8_t *at, uint32_t value) {
    return put16(put16(at, (uint16_t)value), (uint16_t)(value >> 16));
}

#endif
