/* The Mega's image under simavr, wired as in README.md: shift registers, pull resistors, contacts and an encoder.
 * It links simavr, which is GPL, so it is a test program of its own and no part of the firmware or of sorter.
 */
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../mega2560/pins.h"
#include "../mega2560/port_config.h"
#include "harness.h"

enum { HZ = 16000000, CYCLES_PER_BYTE = HZ / (BOARD_BAUD / 10), UNUSED_FLASH = 0x1F000 };
enum { DDRA = 0x21, PORTA, DDRC = 0x27, PORTC, TCCR3B = 0x91, PINK = 0x106, PORTK = 0x108 };

static avr_t *avr;
static avr_uart_t *uart;
static uint8_t wire[1 << 20];
static size_t wire_out, wire_in;
static uint64_t shifted = UINT64_MAX, latched = UINT64_MAX; /* the worst that registers can power up with */
static avr_cycle_count_t unmasked_at;

static uint64_t now_ns(void) { return avr->cycle * 125 / 2; }

static void watch_outputs(void) {
    static uint8_t last_chain;
    static int last_levels = -1;
    uint8_t chain = avr->data[PORTA] & avr->data[DDRA], rose = chain & ~last_chain;
    uint8_t levels = (avr->data[PORTC] & avr->data[DDRC]) | (VALVES_OFF & ~avr->data[DDRC]);
    if (rose & CHAIN_LATCH) latched = shifted;
    if (rose & CHAIN_CLOCK) shifted = shifted << 1 | (last_chain & CHAIN_DATA); /* data must be set up beforehand */
    if (rose & CHAIN_LATCH || levels != last_levels) {
        uint64_t valves = levels & VALVES_OFF ? 0 : latched;
        harness_note_pins(now_ns(), valves, levels & FEEDER_ON, !(levels & DIVERT_OFF), levels & LIGHT_ON);
    }
    last_chain = chain;
    last_levels = levels;
}

/* simavr's UART never overruns, so the tests check how long the real one would have had to wait. */
static void watch_clock_and_interrupts(void) {
    static bool ticking;
    static avr_cycle_count_t longest;
    if (avr->data[TCCR3B] && !ticking) harness_note_clock(now_ns(), FIRST_TICK);
    ticking = avr->data[TCCR3B];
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
    avr_irq_t *pin = avr_io_getirq(chip, AVR_IOCTL_IOPORT_GETIRQ('L'), __builtin_ctz(ENCODER));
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

static void on_reset(avr_io_t *io) {
    (void)io;
    unmasked_at = 0;
}

static void skip_sleep(avr_t *chip, avr_cycle_count_t cycles) { (void)chip, (void)cycles; }

static void log_errors(avr_t *chip, const int level, const char *format, va_list arguments) {
    (void)chip;
    if (level <= LOG_ERROR) vfprintf(stderr, format, arguments);
}

void target_start(const char *image) {
    static elf_firmware_t firmware;
    static avr_io_t reset_watcher = {.kind = "harness", .reset = on_reset};
    uint32_t no_flags = 0;
    avr_global_logger_set(log_errors);
    if (elf_read_firmware(image, &firmware)) exit(EXIT_FAILURE);
    avr = avr_make_mcu_by_name("atmega2560");
    avr_init(avr);
    firmware.frequency = HZ;
    avr_load_firmware(avr, &firmware);
    avr->sleep = skip_sleep;
    avr_register_io(avr, &reset_watcher);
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
        avr->data[PINK] = open_interlocks & avr->data[PORTK];
        int state = avr_run(avr);
        if (state == cpu_Done || state == cpu_Crashed) abort();
        watch_outputs();
        watch_clock_and_interrupts();
    }
}

void target_receive(uint8_t byte) {
    if (wire_in - wire_out < sizeof wire) wire[wire_in++ % sizeof wire] = byte;
}

void target_reset(void) { avr_reset(avr); }

void target_hang(bool with_interrupts_off) {
    static const uint8_t JUMP_TO_SELF[] = {0xFF, 0xCF};
    memcpy(avr->flash + UNUSED_FLASH, JUMP_TO_SELF, sizeof JUMP_TO_SELF);
    avr->pc = UNUSED_FLASH;
    avr->state = cpu_Running;
    avr->sreg[S_I] = !with_interrupts_off;
}
