/* Runs either network over the readings. On a computer it prints the processor's seconds for a
 * node's step, and node 0's last position. On the emulated board it returns the instructions. */
#include "settings.h"

void network_start(void);
const real *network_step(int step, const real *readings);

static const real *run(void)
{
    const real *estimate = 0;
    network_start();
    for (int step = 0; step < STEPS; step++) estimate = network_step(step, readings + step * NODES);
    return estimate;
}

#ifdef ON_BOARD
int main(void)
{
    volatile uint32_t *systick = (uint32_t *)0xE000E010; /* control, reload and count */
    systick[1] = 0xFFFFFF, systick[2] = 0, systick[0] = 5;
    run();
    /* It counts down at 25 MHz, and with -icount 0 an instruction takes a nanosecond. */
    return (int)((0xFFFFFF - systick[2]) * 40 / (STEPS * NODES));
}
#else
#include <stdio.h>
#include <time.h>

int main(void)
{
    const real *x;
    int runs = 0;
    const clock_t began = clock();
    do x = run(), runs++;
    while (clock() - began < CLOCKS_PER_SEC / 5);
    const double seconds = (double)(clock() - began) / CLOCKS_PER_SEC;
    printf("%g %.17g %.17g\n", seconds / runs / (STEPS * NODES), (double)x[0], (double)x[1]);
}
#endif
