/* The same network from exported nodes, with every message packed, checked and unpacked. */
#include "fadenet.h"
#include "settings.h"

static fadenet_node nodes[NODES];
static fadenet_message messages[NODES];

void network_start(void)
{
    for (int k = 0; k < NODES; k++) fadenet_start(&nodes[k], k, 0);
}

const real *network_step(int step, const real *readings)
{
    const double seconds = step * PERIOD;
    for (int k = 0; k < NODES; k++) fadenet_take_reading(&nodes[k], step, seconds, readings + k);
    for (int exchange = 0; exchange < FADENET_MESSAGES; exchange++) {
        for (int k = 0; k < NODES; k++) fadenet_next_message(&nodes[k], &messages[k]);
        for (int k = 0; k < NODES; k++)
            for (int link = starts[k]; link < starts[k + 1]; link++)
                fadenet_hand_in(&nodes[k], &messages[senders[link]]);
    }
    for (int k = 0; k < NODES; k++) fadenet_finish(&nodes[k]);
    return nodes->estimate;
}
