#include "frame.h"

#include <string.h>

#include "board.h"

enum { END = BOARD_FRAME_END, ESC = 0xDB, ESCAPED_END = 0xDC, ESCAPED_ESC = 0xDD, CRC_BYTES = 4 };

#define CRC_POLYNOMIAL 0xEDB88320u
#define CRC_START 0xFFFFFFFFu
#define CRC_RESIDUE 0xDEBB20E3u /* what is left after a message and its own checksum */

/* The usual table of 256, split by nibble to save memory. */
static uint32_t crc_of_low[16], crc_of_high[16];

static struct {
    uint32_t crc;
    uint8_t size;
    bool escaped, spoilt;
    uint8_t bytes[FRAME_MAX_BYTES];
} in;

static struct {
    uint32_t crc;
    uint8_t size, sent;
    uint8_t owed; /* the second byte of an escape, or the opening END */
    uint8_t bytes[FRAME_MAX_BYTES];
} out;

static uint32_t crc_of_byte(uint32_t value) {
    for (uint8_t bit = 0; bit < 8; bit++) value = value >> 1 ^ (value & 1 ? CRC_POLYNOMIAL : 0);
    return value;
}

static uint32_t crc_add(uint32_t crc, uint8_t byte) {
    uint8_t index = (uint8_t)crc ^ byte;
    return crc >> 8 ^ crc_of_low[index & 15] ^ crc_of_high[index >> 4];
}

void frame_init(void) {
    for (uint8_t nibble = 0; nibble < 16; nibble++) {
        crc_of_low[nibble] = crc_of_byte(nibble);
        crc_of_high[nibble] = crc_of_byte((uint32_t)nibble << 4);
    }
    memset(&in, 0, sizeof in);
    memset(&out, 0, sizeof out);
    in.crc = CRC_START;
}

static FrameEnd finish_frame(const uint8_t **message, uint8_t *size) {
    bool spoilt = in.spoilt || in.escaped;
    FrameEnd end = in.size || spoilt ? FRAME_BAD : FRAME_UNFINISHED;
    if (!spoilt && in.size > CRC_BYTES && in.crc == CRC_RESIDUE) {
        *message = in.bytes;
        *size = (uint8_t)(in.size - CRC_BYTES);
        end = FRAME_WHOLE;
    }
    in.size = 0;
    in.crc = CRC_START;
    in.escaped = in.spoilt = false;
    return end;
}

FrameEnd frame_receive(uint8_t byte, const uint8_t **message, uint8_t *size) {
    if (byte == END) return finish_frame(message, size);
    if (in.escaped) {
        in.escaped = false;
        if (byte != ESCAPED_END && byte != ESCAPED_ESC) in.spoilt = true;
        byte = byte == ESCAPED_END ? END : ESC;
    } else if (byte == ESC) {
        in.escaped = true;
        return FRAME_UNFINISHED;
    }
    if (in.size == FRAME_MAX_BYTES) {
        in.spoilt = true;
    } else {
        in.bytes[in.size++] = byte;
        in.crc = crc_add(in.crc, byte);
    }
    return FRAME_UNFINISHED;
}

uint8_t *frame_begin(void) { return out.size ? NULL : out.bytes; }

void frame_send(const uint8_t *end) {
    out.size = (uint8_t)(end - out.bytes);
    out.sent = 0;
    out.owed = END;
    out.crc = CRC_START;
}

bool frame_transmit(uint8_t *byte) {
    if (!out.size) return false;
    if (out.owed) {
        *byte = out.owed;
        out.owed = 0;
    } else if (out.sent == out.size + CRC_BYTES) {
        *byte = END;
        out.size = 0;
    } else {
        if (out.sent == out.size) put32(out.bytes + out.size, ~out.crc);
        uint8_t next = out.bytes[out.sent++];
        out.crc = crc_add(out.crc, next);
        out.owed = next == END ? ESCAPED_END : next == ESC ? ESCAPED_ESC : 0;
        *byte = out.owed ? ESC : next;
    }
    return true;
}
