/* The linker refuses a program that outgrows `flash_bytes` or `ram_bytes`, which it is given. */
ENTRY(reset)
SECTIONS
{
    .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) *(.ARM.exidx*) . = ALIGN(8); }
    data_image = .;
    .data 0x20000000 : AT(data_image) { data_start = .; *(.data*) . = ALIGN(4); data_end = .; }
    .bss : { *(.bss*) *(COMMON) . = ALIGN(4); bss_end = .; }
    stack_top = data_start + ram_bytes;
    ASSERT(data_image + SIZEOF(.data) <= flash_bytes, "it does not fit the flash")
    ASSERT(bss_end < stack_top, "it does not fit the RAM")
}
