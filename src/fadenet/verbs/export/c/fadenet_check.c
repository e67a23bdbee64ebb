/* Plays one node's recorded steps to this build, and compares all that it sends and estimates. */
#include "fadenet.h"

#include <math.h>
#include <string.h>

typedef enum { INPUTS, READING, SENT, HEARD, ESTIMATE, COVARIANCE } What;

/* Its `count` numbers come next in `numbers`. Those to compare have their tolerance before them. */
typedef struct {
    uint8_t what, kind;
    uint16_t slot;
    int32_t peer, count;
} Vector;

#include "fadenet_vectors.h"

static bool is_near(fadenet_real found, const fadenet_real *expected, int32_t k)
{
    const fadenet_real difference = found - expected[1 + k];
    return -expected[0] <= difference && difference <= expected[0];
}

static bool are_near(const fadenet_real *found, const fadenet_real *expected, int32_t count)
{
    for (int32_t k = 0; k < count; k++)
        if (!is_near(found[k], expected, k)) return false;
    return true;
}

static bool was_sent(const fadenet_message *message, const Vector *vector, const fadenet_real *x)
{
    if (message->kind != vector->kind || (uint16_t)message->slot != vector->slot ||
        message->receiver != vector->peer || message->length != 8 * (size_t)vector->count)
        return false;
    for (int32_t k = 0; k < vector->count; k++) {
        uint64_t bits = 0;
        double number;
        for (int32_t byte = 7; byte >= 0; byte--) bits = bits << 8 | message->payload[8 * k + byte];
        memcpy(&number, &bits, sizeof number);
        if (!is_near((fadenet_real)number, x, k)) return false;
    }
    return true;
}

/* Turn the node's own message into a neighbour's, for the same exchange. */
static void answer(fadenet_message *message, const Vector *vector, const fadenet_real *x)
{
    message->sender = vector->peer;
    message->receiver = CHECKED_NODE;
    message->length = 8 * (size_t)vector->count;
    for (int32_t k = 0; k < vector->count; k++) {
        const double number = (double)x[k];
        uint64_t bits;
        memcpy(&bits, &number, sizeof bits);
        for (int32_t byte = 0; byte < 8; byte++, bits >>= 8)
            message->payload[8 * k + byte] = (uint8_t)bits;
    }
}

int32_t fadenet_check(fadenet_node *node, fadenet_message *message)
{
    const fadenet_real *x = numbers;
    int64_t step = 0;
    fadenet_start(node, CHECKED_NODE, times[0]);
    for (int32_t k = 0; k < (int32_t)(sizeof vectors / sizeof *vectors); k++) {
        const Vector *vector = &vectors[k];
        bool passed;
        if (vector->what == READING) {
            passed = fadenet_take_reading(node, step, times[step], x) == FADENET_OK;
            step++;
#if FADENET_INPUTS
        } else if (vector->what == INPUTS) {
            passed = fadenet_drive(node, times[step - 1], x) == FADENET_OK;
#endif
        } else if (vector->what == SENT) {
            passed = fadenet_next_message(node, message) && was_sent(message, vector, x++);
        } else if (vector->what == HEARD) {
            answer(message, vector, x);
            passed = fadenet_hand_in(node, message) == FADENET_OK;
        } else if (vector->what == ESTIMATE) {
            passed = !fadenet_next_message(node, message) && fadenet_finish(node) == FADENET_OK &&
                     are_near(node->estimate, x++, FADENET_ESTIMATE);
        } else {
            passed = are_near(node->covariance, x++, FADENET_COVARIANCE);
        }
        if (!passed) return k + 1;
        x += vector->count;
    }
    return 0;
}
