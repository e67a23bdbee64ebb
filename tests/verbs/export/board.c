/* Starts QEMU's Cortex-M4 board mps2-an386, runs `main`, and prints what it returned and how deep
 * the stack has been. It talks to the host by Arm's semihosting. */
#include <stdint.h>

#define PAINT 0xA5A5A5A5u

extern uint32_t data_image[], data_start[], data_end[], bss_end[], stack_top[];
int main(void);

static void semihost(uint32_t operation, uintptr_t argument)
{
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

static void print(uint32_t number)
{
    char text[12] = "          \n", *digit = text + 10;
    do *--digit = (char)('0' + number % 10);
    while (number /= 10);
    semihost(0x04, (uintptr_t)digit);
}

static void leave(void)
{
    semihost(0x18, 0x20026);
}

void reset(void)
{
    volatile uint32_t *word = data_start;
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* switch the floating-point unit on */
    for (const uint32_t *from = data_image; word < data_end;) *word++ = *from++;
    while (word < bss_end) *word++ = 0;
    while ((uintptr_t)word < (uintptr_t)stack_top - 64) *word++ = PAINT;
    print((uint32_t)main());
    for (word = bss_end; *word == PAINT;) word++;
    print(4 * (uint32_t)(stack_top - word));
    leave();
}

/* A fault leaves with nothing printed. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, leave, leave}};
