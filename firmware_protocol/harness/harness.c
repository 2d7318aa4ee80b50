#define _POSIX_C_SOURCE 200809L
#include "harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint8_t open_interlocks, active_low_relays;
uint32_t encoder_counts_per_s;

static uint8_t sent[1 << 16];
static size_t sent_bytes;

void harness_note_sent(uint8_t byte) {
    if (sent_bytes < sizeof sent) sent[sent_bytes++] = byte;
}

void harness_note_clock(uint64_t ns, uint32_t tick) { printf("clock %" PRIu64 " %" PRIu32 "\n", ns, tick); }

void harness_note_pins(uint64_t ns, uint64_t valves, bool feeder, bool divert, bool light) {
    static uint64_t last_valves;
    static int last_outputs = -1;
    int outputs = feeder | divert << 1 | light << 2;
    if (valves != last_valves) printf("valves %" PRIu64 " %" PRIx64 "\n", ns, valves);
    if (outputs != last_outputs) printf("outputs %" PRIu64 " %d %d %d\n", ns, feeder, divert, light);
    last_valves = valves;
    last_outputs = outputs;
}

static void run(uint64_t until_ns) {
    target_run(until_ns);
    printf("tx ");
    for (size_t index = 0; index < sent_bytes; index++) printf("%02x", sent[index]);
    printf("\n");
    fflush(stdout);
    sent_bytes = 0;
}

static int nibble(char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; }

static void receive(const char *hex) {
    for (; hex[0] && hex[1]; hex += 2) target_receive((uint8_t)(nibble(hex[0]) << 4 | nibble(hex[1])));
}

int main(int argc, char **argv) {
    char *line = NULL;
    size_t capacity = 0;
    target_start(argv + (argc > 0));
    while (getline(&line, &capacity, stdin) > 0) {
        const char *verb = strtok(line, " \n"), *argument = strtok(NULL, " \n");
        if (!argument) continue;
        uint64_t number = strtoull(argument, NULL, 10);
        if (!strcmp(verb, "run")) run(number);
        if (!strcmp(verb, "rx")) receive(argument);
        if (!strcmp(verb, "interlocks")) open_interlocks = (uint8_t)number;
        if (!strcmp(verb, "relays")) active_low_relays = (uint8_t)number;
        if (!strcmp(verb, "encoder")) encoder_counts_per_s = (uint32_t)number;
        if (!strcmp(verb, "reset")) target_reset();
        if (!strcmp(verb, "hang")) target_hang(number);
    }
    free(line);
    return 0;
}
