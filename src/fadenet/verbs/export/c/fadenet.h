/* One node of a sensor network. The radio and the clock are yours. After fadenet_start, a step
 * goes like this. A node with no neighbours can leave out the loop.
 *
 *     fadenet_drive(&node, seconds, inputs);    whenever they change, if the motion takes any
 *     fadenet_take_reading(&node, step, seconds, reading);
 *     while (fadenet_next_message(&node, &message)) {
 *         if (message.receiver != FADENET_NOBODY) radio_send(&message);
 *         while (fadenet_awaited(&node) && radio_receive_before_deadline(&message))
 *             fadenet_hand_in(&node, &message);
 *     }
 *     fadenet_finish(&node);    and then read node.estimate and node.covariance
 *
 * Build fadenet.c as C99 or C++, with libm. It has no heap and no globals: all that changes is in
 * a fadenet_node, which you may copy or save. fadenet_sizes.h has that, and the sizes named here.
 */
#ifndef FADENET_H
#define FADENET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "fadenet_sizes.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FADENET_ALL (-1)    /* a receiver: every node that hears the sender */
#define FADENET_NOBODY (-2) /* a receiver: there is nothing to send, only a message to wait for */

/* Your radio carries all of this, but only `length` bytes of the payload. */
typedef struct {
    int64_t step;
    int32_t sender, receiver;
    int32_t kind, slot; /* which exchange of the step it belongs to */
    size_t length;      /* 0 if the sender has nothing to say: send that too, so that none waits */
    uint8_t payload[FADENET_PAYLOAD]; /* little-endian doubles, as between live nodes */
} fadenet_message;

/* All but the first two leave the node as it was. */
typedef enum {
    FADENET_OK,
    FADENET_RESTARTED, /* the estimate overflowed, so the node has begun again from the prior */
    FADENET_BAD_NODE,  /* no such node; or a message for another, or from one it does not hear */
    FADENET_BAD_TIME,  /* not finite, or before the last; or the step's number has not risen */
    FADENET_EARLY,     /* the message is for a later exchange: keep it, and hand it in again */
    FADENET_LATE,      /* its exchange is over, or has had one from this sender */
    FADENET_MALFORMED  /* it has the wrong length, or a number that is NaN, infinite or huge */
} fadenet_status;

/* Start as node `index`, from 0, with the prior that holds at time `seconds`. Give all nodes the
 * same time, also after a reset. */
fadenet_status fadenet_start(fadenet_node *node, int32_t index, double seconds);

#if FADENET_INPUTS
/* Between steps: the FADENET_INPUTS inputs to the motion that hold from this time on, as
 * fadenet_sizes.h names them. They are 0 at first, and NAN leaves one as it is. If they change more
 * than FADENET_SPANS - 1 times before the next step, the shortest neighbours are averaged.
 * An increment goes in divided by its interval, at that interval's start.
 * Within a step, this gives FADENET_EARLY. */
fadenet_status fadenet_drive(fadenet_node *node, double seconds, const fadenet_real *inputs);
#endif

/* Begin a step. All nodes count them alike, from 0, and a node may miss some. `reading` has
 * FADENET_READING numbers: the sensor's values and any settings of data.sensor, or a response and
 * then its regressors. NAN stands for a missing number, and NULL for no reading at all. */
fadenet_status fadenet_take_reading(
    fadenet_node *node, int64_t step, double seconds, const fadenet_real *reading);

/* Work up to the next exchange, and give the message to send in it. False if there is no more.
 * Whatever has not been handed in by now is lost, and the algorithm makes up for it. */
bool fadenet_next_message(fadenet_node *node, fadenet_message *message);

/* How many messages this exchange still lacks. */
int32_t fadenet_awaited(const fadenet_node *node);

/* Take a neighbour's message. Anything that the radio brings is safe to hand in. */
fadenet_status fadenet_hand_in(fadenet_node *node, const fadenet_message *message);

/* End the step, without any exchanges that are left. node->estimate then has FADENET_ESTIMATE
 * numbers, and node->covariance has FADENET_COVARIANCE, row by row. */
fadenet_status fadenet_finish(fadenet_node *node);

/* The k-th node that node `index` hears, from 0, or FADENET_NOBODY after the last. */
int32_t fadenet_neighbour(int32_t index, int32_t k);

/* From fadenet_check.c: runs the test vectors, with these two as its memory. Returns 0 if this
 * build gives the numbers that fadenet gave, or else the first vector that differs, from 1. */
int32_t fadenet_check(fadenet_node *node, fadenet_message *message);

#ifdef __cplusplus
}
#endif
#endif
