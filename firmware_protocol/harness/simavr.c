/* simavr-board CHIP IMAGE.elf [BOOTLOADER.hex]
 *
 * An image under simavr, wired as in README.md: shift registers, relays, pull resistors, contacts and an encoder.
 * It links simavr, which is GPL, so it is a test program of its own and no part of the firmware or of sorter.
 */
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_elf.h>
#include <sim_hex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../avr/clock_config.h"
#include "harness.h"

enum { HZ = 16000000, CYCLES_PER_BYTE = HZ / (BOARD_BAUD / 10), UNUSED_FLASH = 0x7000 };
enum { PIN, DDR, PORT }; /* a port's registers, from its address */
enum { CHAIN_DATA = 1, CHAIN_CLOCK = 2, CHAIN_LATCH = 4 };
enum { VALVES_OFF = 1, FEEDER = 2, ACCEPT = 4, LIGHT = 8 };
enum { PORT_A = 0x20, PORT_B = 0x23, PORT_C = 0x26, PORT_D = 0x29, PORT_K = 0x106, TCCR1B = 0x81, TCCR3B = 0x91 };
enum { CLOCK_RUNNING = 3, RESET_BY_POWER = 1, RESET_BY_PIN = 2, MCUSR = 0x54 };

typedef struct {
    const char *name, *mcu;
    uint64_t valves;
    uint16_t chain, outputs, contacts, clock_control;
    uint8_t first_contact, encoder_port, encoder_bit;
} Wiring;

static const Wiring WIRINGS[] = {
    {"mega2560", "atmega2560", UINT64_MAX, PORT_A, PORT_C, PORT_K, TCCR3B, 0, 'L', 2},
    {"atmega328p", "atmega328p", UINT16_MAX, PORT_B, PORT_C, PORT_D, TCCR1B, 5, 'D', 4},
};

static Wiring wiring;
static elf_firmware_t firmware;
static avr_t *avr;
static avr_uart_t *uart;
static uint8_t wire[1 << 20];
static size_t wire_out, wire_in;
static uint64_t shifted = UINT64_MAX, latched = UINT64_MAX; /* the worst that registers can power up with */
static avr_cycle_count_t unmasked_at;

static uint64_t now_ns(void) { return avr->cycle * 125 / 2; }

/* A pin that floats is held at its resistor's level. At worst, the chip's own pull-up outdoes that. */
static uint8_t output_levels(void) {
    uint8_t pulled_up = VALVES_OFF | active_low_relays * FEEDER;
    return avr->data[wiring.outputs + PORT] | (pulled_up & ~avr->data[wiring.outputs + DDR]);
}

static void watch_outputs(void) {
    static uint8_t last_chain;
    static int last_on = -1;
    uint8_t chain = avr->data[wiring.chain + PORT] & avr->data[wiring.chain + DDR], rose = chain & ~last_chain;
    uint8_t on = output_levels() ^ active_low_relays * FEEDER;
    if (rose & CHAIN_LATCH) latched = shifted;
    if (rose & CHAIN_CLOCK) shifted = shifted << 1 | (last_chain & CHAIN_DATA); /* data must be set up beforehand */
    if (rose & CHAIN_LATCH || on != last_on) {
        uint64_t valves = on & VALVES_OFF ? 0 : latched & wiring.valves;
        harness_note_pins(now_ns(), valves, on & FEEDER, !(on & ACCEPT), on & LIGHT);
    }
    last_chain = chain;
    last_on = on;
}

static void watch_clock(void) {
    static bool was_running;
    bool running = avr->data[wiring.clock_control] == CLOCK_RUNNING;
    if (running && !was_running) harness_note_clock(now_ns(), FIRST_TICK);
    if (!running) unmasked_at = 0;
    was_running = running;
}

static void watch_stack(void) {
    static int least = INT16_MAX;
    int variables_end = avr->ioend + 1 + firmware.datasize + firmware.bsssize + sizeof(uint32_t); /* and .noinit */
    int room = (avr->data[R_SPH] << 8 | avr->data[R_SPL]) - variables_end;
    if (room < least) printf("stack %d\n", least = room);
}

/* simavr's UART never overruns, so the tests check how long the real one would have had to wait. */
static void watch_interrupts(void) {
    static avr_cycle_count_t longest;
    if (!avr->sreg[S_I]) return;
    if (unmasked_at && avr->state != cpu_Sleeping && avr->cycle - unmasked_at > longest) {
        longest = avr->cycle - unmasked_at;
        printf("masked %llu\n", (unsigned long long)longest);
    }
    unmasked_at = avr->cycle;
}

static avr_cycle_count_t pass_byte(avr_t *chip, avr_cycle_count_t when, void *unused) {
    (void)unused;
    if (wire_out == wire_in) return 0;
    uart->cycles_per_byte = CYCLES_PER_BYTE - 8; /* simavr counts a parity bit that is not there */
    avr_raise_irq(avr_io_getirq(chip, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT), wire[wire_out++ % sizeof wire]);
    return when + CYCLES_PER_BYTE;
}

static avr_cycle_count_t turn_encoder(avr_t *chip, avr_cycle_count_t when, void *unused) {
    (void)unused;
    avr_irq_t *pin = avr_io_getirq(chip, AVR_IOCTL_IOPORT_GETIRQ(wiring.encoder_port), wiring.encoder_bit);
    if (!encoder_counts_per_s) return 0;
    avr_raise_irq(pin, !pin->value);
    return when + HZ / 2 / encoder_counts_per_s;
}

static avr_cycle_count_t wake(avr_t *chip, avr_cycle_count_t when, void *unused) {
    (void)chip, (void)when, (void)unused;
    return 0;
}

static void keep_going(avr_cycle_timer_t timer) {
    if (!avr_cycle_timer_status(avr, timer, NULL)) avr_cycle_timer_register(avr, 1, timer, NULL);
}

static void on_byte(avr_irq_t *irq, uint32_t byte, void *unused) {
    (void)irq, (void)unused;
    harness_note_sent((uint8_t)byte);
}

static void skip_sleep(avr_t *chip, avr_cycle_count_t cycles) { (void)chip, (void)cycles; }

static void log_errors(avr_t *chip, const int level, const char *format, va_list arguments) {
    (void)chip;
    if (level <= LOG_ERROR) vfprintf(stderr, format, arguments);
}

/* As Arduino's fuses have it, every reset then starts in the bootloader. */
static void load_bootloader(const char *path) {
    ihex_chunk_p code; /* a later chunk holds only a version number */
    if (read_ihex_chunks(path, &code) < 1) exit(EXIT_FAILURE);
    /* Debian's build of Optiboot is 20 bytes too long for its place. Its jumps are relative, so it can go lower. */
    uint32_t start = code->baseaddr;
    if (start + code->size > avr->flashend + 1) start -= avr->flashend + 1 - start;
    memcpy(avr->flash + start, code->data, code->size);
    avr->pc = avr->reset_pc = start;
    avr->codeend = avr->flashend;
}

void target_start(char **arguments) {
    uint32_t no_flags = 0;
    avr_global_logger_set(log_errors);
    for (size_t index = 0; index < sizeof WIRINGS / sizeof *WIRINGS; index++) {
        if (arguments[0] && !strcmp(arguments[0], WIRINGS[index].name)) wiring = WIRINGS[index];
    }
    if (!wiring.name || !arguments[1] || elf_read_firmware(arguments[1], &firmware)) exit(EXIT_FAILURE);
    avr = avr_make_mcu_by_name(wiring.mcu);
    avr_init(avr);
    firmware.frequency = HZ;
    avr_load_firmware(avr, &firmware);
    avr->sleep = skip_sleep;
    avr->data[MCUSR] = RESET_BY_POWER;
    if (arguments[2]) load_bootloader(arguments[2]);
    for (avr_io_t *io = avr->io_port; io; io = io->next) {
        if (!strcmp(io->kind, "uart") && ((avr_uart_t *)io)->name == '0') uart = (avr_uart_t *)io;
    }
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), on_byte, NULL);
}

void target_run(uint64_t until_ns) {
    avr_cycle_count_t until = until_ns * 2 / 125;
    if (avr->cycle >= until) return;
    keep_going(pass_byte);
    keep_going(turn_encoder);
    avr_cycle_timer_register(avr, until - avr->cycle, wake, NULL);
    while (avr->cycle < until) {
        /* An open contact reads high only if the firmware has switched its pull-up on. */
        uint8_t *contacts = avr->data + wiring.contacts, mask = 7 << wiring.first_contact;
        contacts[PIN] = (contacts[PIN] & ~mask) | (open_interlocks << wiring.first_contact & contacts[PORT]);
        int state = avr_run(avr);
        if (state == cpu_Done || state == cpu_Crashed) abort();
        watch_outputs();
        watch_clock();
        watch_stack();
        watch_interrupts();
    }
}

void target_receive(uint8_t byte) {
    if (wire_in - wire_out < sizeof wire) wire[wire_in++ % sizeof wire] = byte;
}

void target_reset(void) {
    avr_reset(avr);
    avr->data[MCUSR] |= RESET_BY_PIN;
}

void target_hang(bool with_interrupts_off) {
    static const uint8_t JUMP_TO_SELF[] = {0xFF, 0xCF};
    memcpy(avr->flash + UNUSED_FLASH, JUMP_TO_SELF, sizeof JUMP_TO_SELF);
    avr->pc = UNUSED_FLASH;
    avr->state = cpu_Running;
    avr->sreg[S_I] = !with_interrupts_off;
}
