// SPDX-License-Identifier: GPL-3.0-or-later
/*
 * The whole system of a nested guest. Linux would take minutes to boot under two layers of emulation.
 * It prints `VENDOR:DEVICE` for each function on bus 0 to the serial port, then `end`, and halts.
 */
typedef unsigned int u32;

enum { SERIAL_PORT = 0x3f8, CONFIG_ADDRESS = 0xcf8, CONFIG_DATA = 0xcfc };

#define MULTIBOOT_MAGIC 0x1badb002u
#define CONFIG_ENABLE 0x80000000u
#define NO_FUNCTION 0xffffffffu

/* Magic, flags and checksum. With these, QEMU loads the file and enters it in 32-bit mode, without a stack. */
__attribute__((used, section(".text.multiboot"))) static const u32 header[] = { MULTIBOOT_MAGIC, 0, -MULTIBOOT_MAGIC };

asm(".lcomm stack, 4096\n"
    ".globl _start\n"
    "_start: mov $stack + 4096, %esp\n"
    "        call list_pci\n"
    "halt:   hlt\n"
    "        jmp halt\n");

static void print(const char *text)
{
	while (*text)
		asm volatile("outb %b0, %w1" : : "a"(*text++), "d"(SERIAL_PORT));
}

static void print_id(u32 value)
{
	for (int shift = 12; shift >= 0; shift -= 4)
		print((char[]){ "0123456789abcdef"[(value >> shift) & 0xf], '\0' });
}

static u32 read_ids(u32 slot, u32 function)
{
	u32 value;

	asm volatile("outl %0, %w1" : : "a"(CONFIG_ENABLE | slot << 11 | function << 8), "d"(CONFIG_ADDRESS));
	asm volatile("inl %w1, %0" : "=a"(value) : "d"(CONFIG_DATA));
	return value;
}

void list_pci(void)
{
	for (u32 slot = 0; slot < 32; slot++) {
		for (u32 function = 0; function < 8; function++) {
			u32 ids = read_ids(slot, function);

			if (ids == NO_FUNCTION)
				continue;
			print_id(ids);
			print(":");
			print_id(ids >> 16);
			print("\n");
		}
	}
	print("end\n");
}
