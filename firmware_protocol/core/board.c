/* The messages, and the state that decides whether anything may move. */
#include "board.h"

#include <string.h>

#include "frame.h"
#include "shots.h"
#include "tally.h"

enum { PROTOCOL_VERSION = 2, FIRMWARE_MAJOR = 2, FIRMWARE_MINOR = 0, FIRMWARE_PATCH = 0 };
enum { HELLO = 0x01, POLL, HEARTBEAT, SHOTS };
enum { CONFIGURE = 0x10, ARM, DISARM, OUTPUTS, CLEAR };
enum { IDENTITY = 0x81, STATUS };
enum { POLL_BYTES = 5, SHOT_BYTES = 10, LIMITS_BYTES = 20, MAX_STATE_BYTES = 128 };
enum { ONLY_WHILE_ARMED = FLAG_FEEDER | FLAG_ACCEPT, ALL_OUTPUTS = ONLY_WHILE_ARMED | FLAG_LIGHT };

#define MAX_PULSE_TICKS 0xFFFFFFu
#define MAX_SPAN_TICKS 0x10000000u
#define ANNOUNCE_TICKS (BOARD_TICK_HZ / 10)

static struct {
    uint32_t boot_id, heartbeat;
    uint32_t quiet_since; /* the last poll or announcement */
    uint8_t flags, fault, command;
    bool owes_identity;
} board;

static void set_flags(uint8_t clear, uint8_t set) {
    board.flags = (uint8_t)((board.flags & ~clear) | set);
    port_set_outputs(board.flags);
}

static void halt(uint8_t cause) {
    uint32_t now = port_now();
    set_flags(FLAG_ARMED | ONLY_WHILE_ARMED, 0);
    shots_cancel(now);
    if (!board.fault) board.fault = cause;
}

static uint8_t interlock_fault(void) {
    uint8_t open = port_interlocks();
    if (open & INTERLOCK_EMERGENCY_STOP) return FAULT_EMERGENCY_STOP;
    if (open & INTERLOCK_DOOR) return FAULT_DOOR;
    return open & INTERLOCK_AIR ? FAULT_AIR : FAULT_NONE;
}

void board_init(uint32_t boot_id, uint8_t fault) {
    memset(&board, 0, sizeof board);
    memset(tally_counts, 0, sizeof tally_counts);
    board.boot_id = boot_id;
    board.fault = fault;
    board.owes_identity = true;
    board.quiet_since = port_now();
    port_set_outputs(0);
    frame_init();
    tally_forget_shots();
    shots_init();
}

void board_service(void) {
    uint32_t now = port_now();
    uint8_t cause = interlock_fault();
    if (!cause && now - board.heartbeat >= limits.heartbeat_ticks) cause = FAULT_HEARTBEAT;
    if (cause && board.flags & FLAG_ARMED) halt(cause);
    shots_service(now);
    if (now - board.quiet_since >= ANNOUNCE_TICKS) { /* so that a host need not speak first, perhaps to a bootloader */
        board.quiet_since = now;
        board.owes_identity = true;
    }
}

static void send_identity(uint8_t *at) {
    *at++ = IDENTITY;
    *at++ = PROTOCOL_VERSION;
    *at++ = FIRMWARE_MAJOR;
    *at++ = FIRMWARE_MINOR;
    *at++ = FIRMWARE_PATCH;
    at = put32(at, board.boot_id);
    at = put32(at, BOARD_TICK_HZ);
    at = put32(at, BOARD_BAUD);
    at = put16(at, BOARD_CHANNELS);
    at = put16(at, BOARD_QUEUE);
    at = put16(at, BOARD_WINDOW);
    at = put16(at, BOARD_LEAD_TICKS);
    at = put32(at, BOARD_SHOTS_PER_S);
    *at++ = board.command;
    frame_send(at);
}

static void answer_poll(const uint8_t *poll) {
    board.quiet_since = port_now();
    uint8_t *at = frame_begin();
    if (!at) return;
    *at++ = STATUS;
    at = put16(at, get16(poll));
    at = put32(at, board.boot_id);
    at = put32(at, port_frame_ended());
    at = put16(at, port_encoder());
    *at++ = board.flags;
    *at++ = board.fault;
    *at++ = port_interlocks();
    *at++ = board.command;
    for (uint8_t counter = 0; counter < COUNTERS; counter++) at = put16(at, tally_counts[counter]);
    uint16_t first = get16(poll + 2);
    for (uint8_t index = 0; index < poll[4] && index < MAX_STATE_BYTES; index++) {
        *at++ = tally_states((uint16_t)(first + 4 * index));
    }
    frame_send(at);
}

static void take_shots(const uint8_t *body, const uint8_t *end) {
    uint16_t number = get16(body);
    for (const uint8_t *shot = body + 2; shot < end; shot += SHOT_BYTES, number++) {
        board_service(); /* a full frame takes longer than the lead allows */
        if (!tally_admit(number)) continue;
        if (board.flags & FLAG_ARMED) {
            uint32_t length = get32(shot + 4) & MAX_PULSE_TICKS;
            shots_add(number, get32(shot), length, get16(shot + 7) & 0xFFF, get16(shot + 8) >> 4);
        } else {
            tally_finish(number, COUNT_CANCELLED);
        }
    }
}

static void configure(const uint8_t *body) {
    halt(FAULT_NONE);
    tally_forget_shots();
    limits = (Limits){
        .channels = get16(body),
        .heartbeat_ticks = get32(body + 2),
        .horizon_ticks = get32(body + 6),
        .max_pulse_ticks = get32(body + 10),
        .duty_cost = get16(body + 14),
        .duty_credit_ticks = get32(body + 16),
    };
    bool sound = limits.channels && limits.channels <= BOARD_CHANNELS &&
                 limits.max_pulse_ticks && limits.max_pulse_ticks <= MAX_PULSE_TICKS &&
                 limits.duty_cost >= DUTY_UNIT && limits.duty_cost <= UINT32_MAX / limits.max_pulse_ticks &&
                 limits.heartbeat_ticks <= MAX_SPAN_TICKS && limits.horizon_ticks <= MAX_SPAN_TICKS &&
                 limits.duty_credit_ticks <= MAX_SPAN_TICKS;
    set_flags(FLAG_CONFIGURED, sound ? FLAG_CONFIGURED : 0);
}

static void arm(void) {
    if ((board.flags & (FLAG_CONFIGURED | FLAG_ARMED)) != FLAG_CONFIGURED) return;
    if (!board.fault) board.fault = interlock_fault();
    if (board.fault) return;
    board.heartbeat = port_now();
    set_flags(0, FLAG_ARMED);
}

static void obey(uint8_t kind, const uint8_t *body) {
    if (body[0] == board.command && kind != DISARM && kind != CONFIGURE) return; /* a resend */
    board.command = body[0];
    if (kind == CONFIGURE) configure(body + 1);
    if (kind == ARM) arm();
    if (kind == DISARM) halt(FAULT_NONE);
    if (kind == CLEAR) board.fault = FAULT_NONE;
    if (kind == OUTPUTS) {
        uint8_t allowed = board.flags & FLAG_ARMED ? ALL_OUTPUTS : FLAG_LIGHT;
        set_flags(ALL_OUTPUTS, body[1] & allowed);
    }
}

static uint8_t command_bytes(uint8_t kind) { return kind == CONFIGURE ? 1 + LIMITS_BYTES : kind == OUTPUTS ? 2 : 1; }

static void handle(uint8_t kind, const uint8_t *body, uint8_t size) {
    if (kind == HELLO) {
        board.owes_identity = true;
    } else if (kind == POLL && size == POLL_BYTES) {
        answer_poll(body);
    } else if (kind == HEARTBEAT && !size) {
        board.heartbeat = port_now();
    } else if (kind == SHOTS && size % SHOT_BYTES == 2) {
        take_shots(body, body + size);
    } else if (kind >= CONFIGURE && kind <= CLEAR && size == command_bytes(kind)) {
        obey(kind, body);
    } else {
        tally_counts[COUNT_BAD_FRAMES]++;
    }
}

void board_receive(uint8_t byte) {
    const uint8_t *message;
    uint8_t size;
    FrameEnd end = frame_receive(byte, &message, &size);
    if (end == FRAME_WHOLE) handle(message[0], message + 1, (uint8_t)(size - 1));
    if (end == FRAME_BAD) tally_counts[COUNT_BAD_FRAMES]++;
}

bool board_transmit(uint8_t *byte) {
    if (board.owes_identity && frame_begin()) {
        board.owes_identity = false;
        send_identity(frame_begin());
    }
    return frame_transmit(byte);
}
