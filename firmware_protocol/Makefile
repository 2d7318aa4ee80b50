# make                          the image for the board
# make flash PORT=/dev/ttyACM0  build it and write it to the board
# make harness                  the two test programs, and both chips' images

# mega, uno, nano, or nano-old for a Nano with the old bootloader
BOARD ?= mega
# The outputs whose relays are on when their input is low: any of feeder, divert and light
ACTIVE_LOW ?=
BAUD ?= 500000
PORT ?= /dev/ttyACM0

CHIP_mega := mega2560
CHIP_uno := atmega328p
CHIP_nano := atmega328p
CHIP_nano-old := atmega328p
CHIP := $(or $(CHIP_$(BOARD)),$(error BOARD must be mega, uno, nano or nano-old, not "$(BOARD)"))
MCU_mega2560 := atmega2560
MCU_atmega328p := atmega328p
PROGRAMMER := $(if $(filter mega,$(BOARD)),wiring,arduino)
FLASH_BAUD := $(if $(filter nano-old,$(BOARD)),57600,115200)

ifneq ($(filter-out feeder divert light,$(ACTIVE_LOW)),)
$(error ACTIVE_LOW takes feeder, divert and light with spaces between them, not "$(ACTIVE_LOW)")
endif
BIT_feeder := FEEDER
BIT_divert := ACCEPT
BIT_light := LIGHT
ACTIVE_LOW_BITS := (0$(foreach output,$(ACTIVE_LOW),|$(BIT_$(output))))

# Each set of options has its own folder, so that an image built for other wiring is never flashed.
SPACE := $() $()
BUILD ?= build/$(subst $(SPACE),-,$(strip $(BAUD) $(sort $(ACTIVE_LOW))))

CORE := $(wildcard core/*.c)
HEADERS := $(wildcard */*.h) Makefile
WARNINGS := -std=gnu11 -Wall -Wextra -Werror
AVR_FLAGS := -DF_CPU=16000000UL -DBOARD_BAUD=$(BAUD)UL '-DACTIVE_LOW=$(ACTIVE_LOW_BITS)' -O2 -flto -fshort-enums -mrelax
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
IMAGES := $(BUILD)/mega2560.elf $(BUILD)/atmega328p.elf

.PHONY: image flash harness clean
image: $(BUILD)/$(CHIP).hex
harness: $(BUILD)/host-board $(BUILD)/simavr-board $(IMAGES)

flash: $(BUILD)/$(CHIP).hex
	avrdude -p $(MCU_$(CHIP)) -c $(PROGRAMMER) -P $(PORT) -b $(FLASH_BAUD) -D -U flash:w:$<:i

$(BUILD)/%.hex: $(BUILD)/%.elf
	avr-objcopy -O ihex -R .eeprom $< $@

$(IMAGES): $(BUILD)/%.elf: avr/main.c $(CORE) $(HEADERS) | $(BUILD)
	avr-gcc $(WARNINGS) -mmcu=$(MCU_$*) $(AVR_FLAGS) -Icore -Iavr -I$* $(filter %.c,$^) -o $@
	avr-size $@

$(BUILD)/host-board: harness/harness.c harness/host.c $(CORE) $(HEADERS) | $(BUILD)
	$(CC) $(WARNINGS) -Wconversion -g -O1 $(SANITIZERS) -Icore -Iharness $(filter %.c,$^) -o $@

$(BUILD)/simavr-board: harness/harness.c harness/simavr.c $(HEADERS) | $(BUILD)
	$(CC) $(WARNINGS) -O2 -DBOARD_BAUD=$(BAUD) -isystem /usr/include/simavr $(filter %.c,$^) -lsimavr -lelf -o $@

$(BUILD):
	mkdir -p $@

clean:
	rm -rf build
