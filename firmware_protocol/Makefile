# make                          the image for the Arduino Mega 2560
# make flash PORT=/dev/ttyACM0  build it and write it to the board
# make harness                  the two test programs

BAUD ?= 500000
PORT ?= /dev/ttyACM0
BUILD ?= build/$(BAUD)

CORE := $(wildcard core/*.c)
HEADERS := $(wildcard */*.h) Makefile
WARNINGS := -std=gnu11 -Wall -Wextra -Werror
AVR_FLAGS := -mmcu=atmega2560 -DF_CPU=16000000UL -DBOARD_BAUD=$(BAUD)UL -O2 -flto -fshort-enums -mrelax
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: image flash harness clean
image: $(BUILD)/mega2560.hex
harness: $(BUILD)/host-board $(BUILD)/simavr-board $(BUILD)/mega2560.elf

flash: $(BUILD)/mega2560.hex
	avrdude -p atmega2560 -c wiring -P $(PORT) -b 115200 -D -U flash:w:$<:i

$(BUILD)/mega2560.hex: $(BUILD)/mega2560.elf
	avr-objcopy -O ihex -R .eeprom $< $@

$(BUILD)/mega2560.elf: mega2560/main.c $(CORE) $(HEADERS) | $(BUILD)
	avr-gcc $(WARNINGS) $(AVR_FLAGS) -Icore -Imega2560 $(filter %.c,$^) -o $@
	avr-size $@

$(BUILD)/host-board: harness/harness.c harness/host.c $(CORE) $(HEADERS) | $(BUILD)
	$(CC) $(WARNINGS) -Wconversion -g -O1 $(SANITIZERS) -Icore -Iharness $(filter %.c,$^) -o $@

$(BUILD)/simavr-board: harness/harness.c harness/simavr.c $(HEADERS) | $(BUILD)
	$(CC) $(WARNINGS) -O2 -DBOARD_BAUD=$(BAUD) -isystem /usr/include/simavr $(filter %.c,$^) -lsimavr -lelf -o $@

$(BUILD):
	mkdir -p $@

clean:
	rm -rf build
