/* The core on the host, for the sanitizers. It is also the smallest example of a port. */
#include <assert.h>
#include <stdlib.h>

#include "board.h"
#include "harness.h"

#define NS_PER_TICK (1000000000 / BOARD_TICK_HZ)
#define SERVICE_NS (BOARD_LEAD_TICKS * NS_PER_TICK / 2)
#define EDGES (2 * BOARD_QUEUE + 1)

static struct {
    uint64_t ns, valves;
} edges[EDGES];
static unsigned edges_out, edges_in;
static uint64_t now_ns, booted_ns, valves_now;
static double encoder;
static uint8_t outputs;

static void note_pins(uint64_t ns) {
    harness_note_pins(ns, valves_now, outputs & FLAG_FEEDER, !(outputs & FLAG_ACCEPT), outputs & FLAG_LIGHT);
}

uint32_t port_now(void) { return (uint32_t)(FIRST_TICK + (now_ns - booted_ns) / NS_PER_TICK); }
uint32_t port_frame_ended(void) { return port_now(); }
uint8_t port_interlocks(void) { return open_interlocks; }
uint16_t port_encoder(void) { return (uint16_t)(uint64_t)encoder; }

void port_schedule_valves(uint32_t tick, const uint8_t valves[BOARD_VALVE_BYTES]) {
    assert(outputs & FLAG_ARMED && tick - port_now() <= BOARD_LEAD_TICKS);
    edges[edges_in].ns = now_ns + (uint64_t)(tick - port_now()) * NS_PER_TICK;
    for (int index = BOARD_VALVE_BYTES; index--;) edges[edges_in].valves = edges[edges_in].valves << 8 | valves[index];
    edges_in = (edges_in + 1) % EDGES;
    assert(edges_in != edges_out);
}

void port_set_outputs(uint8_t flags) {
    outputs = flags;
    if (!(flags & FLAG_ARMED)) valves_now = edges_out = edges_in = 0;
    note_pins(now_ns);
}

static void transmit(void) {
    for (uint8_t byte; board_transmit(&byte);) harness_note_sent(byte);
}

void target_start(char **arguments) {
    (void)arguments;
    target_reset();
}

void target_run(uint64_t until_ns) {
    until_ns -= until_ns % NS_PER_TICK;
    while (now_ns < until_ns) {
        uint64_t step_ns = until_ns - now_ns < SERVICE_NS ? until_ns - now_ns : SERVICE_NS;
        now_ns += step_ns;
        encoder += encoder_counts_per_s * 1e-9 * (double)step_ns;
        for (; edges_out != edges_in && edges[edges_out].ns <= now_ns; edges_out = (edges_out + 1) % EDGES) {
            valves_now = edges[edges_out].valves;
            note_pins(edges[edges_out].ns);
        }
        board_service();
        transmit();
    }
}

void target_receive(uint8_t byte) {
    board_receive(byte);
    transmit();
}

void target_reset(void) {
    static uint32_t boots;
    booted_ns = now_ns;
    harness_note_clock(now_ns, FIRST_TICK);
    board_init(++boots, FAULT_NONE);
    transmit();
}

void target_hang(bool with_interrupts_off) {
    (void)with_interrupts_off;
    abort(); /* the watchdog belongs to a chip */
}
