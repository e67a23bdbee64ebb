/* A node's clock and messages, which are the same for every algorithm. The algorithm itself is in
 * fadenet_kernel.h, with the settings and the legs of a step. */
#include "fadenet.h"

#include <float.h>
#include <math.h>
#include <string.h>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "NaN marks what is missing, and the order of sums matters: build without -ffast-math"
#endif
#if DBL_MANT_DIG != 53
#error "messages hold IEEE doubles of 64 bits, and this compiler's doubles are others"
#endif

enum { LOST, DIRECT };              /* what came over a link */
enum { SAMPLE = 1, BUNDLE = 4 };    /* the kinds of message that hold readings */
enum { NO_PORT = -1 };

typedef enum {
    PERFORM,     /* a pass of the algorithm */
    KEEP_SAMPLE, /* put the node's own reading among those of a flood */
    EXCHANGE,    /* send to all neighbours, and hear them */
    AWAIT_TOKEN, /* hear the node before, on a ring */
    PASS_TOKEN,  /* send to the node after */
    SWAP         /* trade with each partner in turn */
} Action;

/* One thing to do, on `every` n-th step. */
typedef struct {
    uint8_t action;
    int16_t port, stage;
    int32_t slot, every;
} Leg;

/* One kind of message: how many numbers it has, and where they lie in the node's arrays. */
typedef struct {
    int32_t kind, width, outbox, inbox, heard;
} Port;

#ifdef __cplusplus
#define RESTRICT
#else
#define RESTRICT restrict
#endif
#define REINTERPRET(name, From, To) \
    static inline To name(From x) { To y; memcpy(&y, &x, sizeof y); return y; }

#include "fadenet_kernel.h"

REINTERPRET(bits_of, double, uint64_t)
REINTERPRET(float_of, uint32_t, float)
REINTERPRET(number_of, uint64_t, double)

/* For a processor of either byte order. */
static inline uint64_t in_little_endian(uint64_t bits)
{
    const uint16_t one = 1;
    uint64_t turned = 0;
    if (*(const uint8_t *)&one) return bits;
    for (int k = 0; k < 8; k++, bits >>= 8) turned = turned << 8 | (bits & 0xFF);
    return turned;
}

static inline double read_number(const uint8_t *bytes, int32_t k)
{
    uint64_t bits;
    memcpy(&bits, bytes + 8 * k, 8);
    return number_of(in_little_endian(bits));
}

/* Its top bit is set if x is NaN or beyond the limit, to six digits. Sizes are ordered as their
 * bits are, so this needs no floating-point unit and no branch. */
static inline uint32_t excess(double x, double limit)
{
    return (uint32_t)(bits_of(limit) >> 32) - ((uint32_t)(bits_of(x) >> 32) & 0x7FFFFFFF);
}

static bool is_finite(double x)
{
    return !(excess(x, DBL_MAX) >> 31);
}

static inline bool all_within(const fadenet_real *numbers, int32_t count, fadenet_real limit)
{
    bool within = true;
    for (int32_t k = 0; k < count; k++) within &= ABSOLUTE(numbers[k]) <= limit;
    return within;
}

/* Small processors convert doubles by a slow call. Within the limits, moving the bits will do. */
static inline fadenet_real narrowed(double x)
{
    if (sizeof(fadenet_real) == 8 || sizeof(size_t) == 8) return (fadenet_real)x;
    const uint64_t bits = bits_of(x);
    const uint32_t sign = (uint32_t)(bits >> 32) & 0x80000000, top = (uint32_t)(bits >> 32) - sign;
    const uint32_t rounded = (uint32_t)(bits >> 29) - (896u << 23) + ((uint32_t)(bits >> 28) & 1);
    return (fadenet_real)float_of(top < 897u << 20 ? sign : sign | rounded);
}

/* False if a number is NaN or beyond the limit. */
static inline bool unpack(
    fadenet_real *RESTRICT numbers, const uint8_t *RESTRICT bytes, int32_t count, double limit)
{
    uint32_t worst = 0;
    for (int32_t k = 0; k < count; k++) {
        const double x = read_number(bytes, k);
        worst |= excess(x, limit);
        numbers[k] = narrowed(x);
    }
    return !(worst >> 31);
}

/* False if a number is not finite. */
static inline bool pack(
    uint8_t *RESTRICT bytes, const fadenet_real *RESTRICT numbers, int32_t count)
{
    uint32_t worst = 0;
    for (int32_t k = 0; k < count; k++) {
        const uint64_t bits = in_little_endian(bits_of((double)numbers[k]));
        worst |= excess((double)numbers[k], DBL_MAX);
        memcpy(bytes + 8 * k, &bits, 8);
    }
    return !(worst >> 31);
}

static int32_t degree(int32_t index)
{
    return (int32_t)(link_starts[index + 1] - link_starts[index]);
}

int32_t fadenet_neighbour(int32_t index, int32_t k)
{
    if (index < 0 || index >= FADENET_NODES || k < 0 || k >= degree(index)) return FADENET_NOBODY;
    return (int32_t)link_senders[link_starts[index] + k];
}

#if FADENET_INPUTS
/* Row k of node->inputs holds from node->changes[k] on, up to the row node->newest. Those are
 * seconds or, in discrete time, counts of moves. The first is the last step's. */
static double present(const fadenet_node *node)
{
    return FADENET_DISCRETE ? (double)node->reached : node->seconds;
}

static void remove_inputs(fadenet_node *node, int32_t row)
{
    const size_t later = (size_t)(node->newest-- - row);
    fadenet_real *inputs = node->inputs + row * FADENET_INPUTS;
    memmove(inputs, inputs + FADENET_INPUTS, later * FADENET_INPUTS * sizeof *inputs);
    memmove(node->changes + row, node->changes + row + 1, later * sizeof *node->changes);
}

/* Replace the two neighbouring rows that hold for the shortest time by their mean over it. */
static void merge_inputs(fadenet_node *node)
{
    const double *changes = node->changes;
    int32_t row = 0;
    for (int32_t k = 1; k + 2 <= node->newest; k++)
        if (changes[k + 2] - changes[k] < changes[row + 2] - changes[row]) row = k;
    const double share = (changes[row + 2] - changes[row + 1]) / (changes[row + 2] - changes[row]);
    fadenet_real *inputs = node->inputs + row * FADENET_INPUTS;
    for (int32_t k = 0; k < FADENET_INPUTS; k++)
        inputs[k] += (fadenet_real)share * (inputs[FADENET_INPUTS + k] - inputs[k]);
    remove_inputs(node, row + 1);
}

fadenet_status fadenet_drive(fadenet_node *node, double seconds, const fadenet_real *inputs)
{
    if (!is_finite(seconds)) return FADENET_BAD_TIME;
    if (node->unfinished) return FADENET_EARLY;
    double change = seconds;
    if (FADENET_DISCRETE) { /* a move takes the inputs that hold as it begins */
        const double since = seconds - node->seconds;
        change = present(node) + (node->period > 0 ? ceil(since / node->period - OFF_GRID) : since > 0);
    }
    if (change > node->changes[node->newest]) {
        if (node->newest == FADENET_SPANS - 1) merge_inputs(node);
        fadenet_real *before = node->inputs + node->newest * FADENET_INPUTS;
        memcpy(before + FADENET_INPUTS, before, FADENET_INPUTS * sizeof *before);
        node->changes[++node->newest] = change;
    }
    for (int32_t k = 0; k < FADENET_INPUTS; k++)
        if (all_within(inputs + k, 1, (fadenet_real)READING_LIMIT))
            node->inputs[node->newest * FADENET_INPUTS + k] = inputs[k];
    return FADENET_OK;
}

/* Cut the time that leads to this step wherever the inputs change. */
static void cut_spans(fadenet_node *node)
{
    const double *changes = node->changes, end = present(node);
    int32_t k;
    for (k = 0; k <= node->newest && changes[k] < end; k++) {
        node->span_starts[k] = changes[k];
        node->span_lengths[k] = (k < node->newest && changes[k + 1] < end ? changes[k + 1] : end) - changes[k];
    }
    node->spans = k;
}

static void forget_spans(fadenet_node *node)
{
    while (node->newest && node->changes[1] <= present(node)) remove_inputs(node, 0);
    node->changes[0] = present(node);
}
#else
#define cut_spans(node) (void)0
#define forget_spans(node) (void)0
#endif

fadenet_status fadenet_start(fadenet_node *node, int32_t index, double seconds)
{
    if (index < 0 || index >= FADENET_NODES) return FADENET_BAD_NODE;
    if (!is_finite(seconds)) return FADENET_BAD_TIME;
    memset(node, 0, sizeof *node);
    node->index = index;
    node->start = node->seconds = seconds;
    node->period = FADENET_PERIOD;
    node->leg = LEGS;
    node->port = NO_PORT;
    forget_spans(node);
    if (SWAPS) perform(node, SHARE_DRAWS, 0);
    perform(node, START, 0);
    node->step = -1;
    return FADENET_OK;
}

/* How many moves of the model lie before this step, or -1 if the time cannot be. */
static int64_t moves_before(const fadenet_node *node, int64_t step, double seconds)
{
    if (!is_finite(seconds) || seconds < node->seconds) return -1;
    if (!FADENET_DISCRETE) return node->reached + (seconds > node->seconds);
    const double moves = node->period > 0 ? (seconds - node->start) / node->period : (double)step;
    return moves - (double)node->reached < MOST_MOVES ? (int64_t)(moves + 0.5) : -1;
}

static void set_clock(fadenet_node *node, double seconds, int64_t reached)
{
    node->moves = reached - node->reached;
    node->elapsed = (fadenet_real)(seconds - node->seconds);
    if (FADENET_DISCRETE && node->period > 0)
        node->elapsed = (fadenet_real)node->period;
    else if (FADENET_DISCRETE && node->moves > 1)
        node->elapsed /= (fadenet_real)node->moves;
    node->reached = reached;
    node->seconds = seconds;
    node->time = (fadenet_real)seconds;
}

fadenet_status fadenet_take_reading(
    fadenet_node *node, int64_t step, double seconds, const fadenet_real *reading)
{
    const int64_t reached = FADENET_TIMED ? moves_before(node, step, seconds) : 0;
    if (step <= node->step || step == INT64_MAX || reached < 0) return FADENET_BAD_TIME;
    const fadenet_status status = node->unfinished ? fadenet_finish(node) : FADENET_OK;
    const int64_t missed = step - (node->step + 1);
    if (FADENET_TIMED) set_clock(node, seconds, reached);
    cut_spans(node);
    for (int32_t k = 0; k < FADENET_READING; k++) {
        const bool usable = reading && all_within(reading + k, 1, (fadenet_real)READING_LIMIT);
        node->reading[k] = usable ? reading[k] : (fadenet_real)NAN;
    }
    node->step = step;
    node->leg = 0;
    node->unfinished = true;
    if (SWAPS && missed) perform(node, CATCH_UP, missed);
    return status;
}

/* The step that a message of this kind is from. A ring's first node hears the step before. */
static int64_t step_heard(const fadenet_node *node, int32_t kind)
{
    return node->step - (RING && kind == ports[0].kind && node->index == 0);
}

/* Await the messages of the links from `first` up to `end`. */
static void open_exchange(fadenet_node *node, int32_t port, int32_t slot, int32_t first, int32_t end)
{
    node->port = port;
    node->slot = slot;
    node->awaited = end - first;
    memset(node->heard + ports[port].heard, LOST, ROOM);
    memset(node->lacking, !SWAPS && !RING, ROOM);
    for (int32_t row = first; (SWAPS || RING) && row < end; row++) node->lacking[row] = true;
}

/* Swaps go in the order of the nodes that chose them, so that both ends agree on it. */
static bool open_swap(fadenet_node *node, int32_t port)
{
    int32_t next = -1, first_chooser = FADENET_NODES;
    for (int32_t k = 0; k < 2 * degree(node->index); k++) {
        const int32_t chooser = k % 2 ? fadenet_neighbour(node->index, k / 2) : node->index;
        if (node->chosen[k] > 0 && chooser < first_chooser) next = k, first_chooser = chooser;
    }
    if (next < 0) return false;
    node->chosen[next] = 0;
    node->partner = next / 2;
    node->receiver = fadenet_neighbour(node->index, node->partner);
    open_exchange(node, port, first_chooser, node->partner, node->partner + 1);
    return true;
}

static bool open_ring(fadenet_node *node, const Leg *leg)
{
    const Port *token = &ports[leg->port];
    const bool passing = leg->action == PASS_TOKEN;
    open_exchange(node, leg->port, 0, 0, !passing);
    node->receiver = passing ? (node->index + 1) % FADENET_NODES : FADENET_NOBODY;
    if (passing || node->step || node->index) return true;
    /* The very first token is the node's own start. */
    memcpy(node->inbox + token->inbox, node->outbox + token->outbox,
           (size_t)token->width * sizeof *node->inbox);
    node->heard[token->heard] = DIRECT;
    return false;
}

/* In a flood, where the reading of this origin is kept. */
static fadenet_real *sample_of(fadenet_node *node, int32_t origin)
{
    return node->inbox + ports[FLOODED].inbox + origin * ports[FLOODED].width;
}

/* Whether this leg has an exchange, which is then open. */
static bool take_leg(fadenet_node *node, const Leg *leg)
{
    if (SELDOM && (node->step + 1) % leg->every) return false;
    if (leg->action == PERFORM) {
        perform(node, leg->stage, leg->slot);
        return false;
    }
    if (FLOOD && leg->action == KEEP_SAMPLE) {
        memcpy(sample_of(node, node->index), node->outbox + ports[FLOODED].outbox,
               (size_t)ports[FLOODED].width * sizeof *node->inbox);
        return false;
    }
    if (SWAPS && leg->action == SWAP) return open_swap(node, leg->port);
    if (RING) return open_ring(node, leg);
    node->receiver = FADENET_ALL;
    open_exchange(node, leg->port, leg->slot, 0, degree(node->index));
    return true;
}

/* Close the exchange that is open, and go on to the next. False if there is none. */
static bool advance(fadenet_node *node)
{
    if (SWAPS && node->port != NO_PORT && legs[node->leg - 1].action == SWAP) {
        perform(node, TAKE_SWAP, node->partner);
        node->leg--; /* there may be another partner */
    }
    while (node->leg < LEGS)
        if (take_leg(node, &legs[node->leg++])) return true;
    node->port = NO_PORT;
    node->awaited = 0;
    return false;
}

/* A bundle is rows of an origin and its reading, in rising order of origin. */
static size_t write_bundle(fadenet_node *node, uint8_t *payload, const fadenet_real *offered)
{
    const int32_t width = ports[FLOODED].width;
    size_t length = 0;
    for (int32_t origin = 0; origin < FADENET_NODES; origin++) {
        const fadenet_real label = (fadenet_real)origin;
        if (!(offered[origin] > 0)) continue;
        pack(payload + length, &label, 1);
        if (!pack(payload + length + 8, sample_of(node, origin), width)) return 0;
        length += 8 * (size_t)(1 + width);
    }
    return length;
}

/* Returns its length. A node that has overflowed has nothing to say. */
static inline size_t write_payload(fadenet_node *node, uint8_t *payload, const Port *port)
{
    const fadenet_real *own = node->outbox + port->outbox;
    if (FLOOD && port->kind == BUNDLE) return write_bundle(node, payload, own);
    return pack(payload, own, port->width) ? 8 * (size_t)port->width : 0;
}

bool fadenet_next_message(fadenet_node *node, fadenet_message *message)
{
    if (!advance(node)) return false;
    const bool silent = node->receiver == FADENET_NOBODY;
    message->kind = ports[node->port].kind;
    message->step = silent ? step_heard(node, message->kind) : node->step;
    message->sender = node->index;
    message->receiver = node->receiver;
    message->slot = node->slot;
    message->length = 0;
#define WRITE(k) \
    if (node->port == k && !silent) message->length = write_payload(node, message->payload, ports + k);
    EACH_PORT(WRITE) /* so that the compiler knows each one's width */
    return true;
}

int32_t fadenet_awaited(const fadenet_node *node)
{
    return node->awaited;
}

/* Of a message that is not for the open exchange. */
static bool is_early(const fadenet_node *node, const fadenet_message *message)
{
    const int64_t step = step_heard(node, message->kind);
    if (message->step != step) return message->step > step;
    if (SWAPS && node->port != NO_PORT && legs[node->leg - 1].action == SWAP &&
        message->kind == ports[node->port].kind)
        return message->slot > node->slot;
    for (const Leg *leg = legs + node->leg; leg < legs + LEGS; leg++) {
        const bool hears = leg->action == EXCHANGE || leg->action == AWAIT_TOKEN;
        if (ports[leg->port].kind == message->kind &&
            (leg->action == SWAP || (hears && leg->slot == message->slot)))
            return true;
    }
    return false;
}

/* Its readings may have come before, so none is written until all are known to be sound. */
static bool read_bundle(fadenet_node *node, const fadenet_message *message, fadenet_real *carried)
{
    const int32_t width = ports[FLOODED].width;
    const size_t size = 8 * (size_t)(1 + width);
    double last = -1;
    if (message->length > FADENET_PAYLOAD || message->length % size) return false;
    const uint8_t *const end = message->payload + message->length;
    for (const uint8_t *row = message->payload; row < end; row += size) {
        const double origin = read_number(row, 0);
        if (!(origin > last && origin < FADENET_NODES) || origin != (int32_t)origin) return false;
        for (int32_t k = 1; k <= width; k++)
            if (excess(read_number(row, k), READING_LIMIT) >> 31) return false;
        last = origin;
    }
    memset(carried, 0, FADENET_NODES * sizeof *carried);
    for (const uint8_t *row = message->payload; row < end; row += size) {
        const int32_t origin = (int32_t)read_number(row, 0);
        if (origin == node->index) continue;
        carried[origin] = 1;
        unpack(sample_of(node, origin), row + 8, width, READING_LIMIT);
    }
    return true;
}

/* False if it is malformed. */
static inline bool read_payload(
    fadenet_node *node, const fadenet_message *message, int32_t row, const Port *port)
{
    fadenet_real *numbers = node->inbox + port->inbox + row * port->width;
    const double limit = port->kind == SAMPLE ? READING_LIMIT : MESSAGE_LIMIT;
    if (FLOOD && port->kind == BUNDLE) {
        if (!read_bundle(node, message, numbers)) return false;
    } else if (message->length != 8 * (size_t)port->width) {
        return false;
    } else if (!unpack(numbers, message->payload, port->width, limit)) {
        memset(numbers, 0, (size_t)port->width * sizeof *numbers);
        return false;
    }
    node->heard[port->heard + row] = DIRECT;
    return true;
}

fadenet_status fadenet_hand_in(fadenet_node *node, const fadenet_message *message)
{
    const int32_t first = (int32_t)link_starts[node->index], links = degree(node->index);
    int32_t row = links - node->awaited; /* it is, if they come in order */
    if (row >= links || (int32_t)link_senders[first + row] != message->sender)
        for (row = 0; row < links && (int32_t)link_senders[first + row] != message->sender;) row++;
    if (row == links || (message->receiver != FADENET_ALL && message->receiver != node->index))
        return FADENET_BAD_NODE;
    if (node->port == NO_PORT || message->kind != ports[node->port].kind ||
        message->slot != node->slot || message->step != step_heard(node, message->kind))
        return is_early(node, message) ? FADENET_EARLY : FADENET_LATE;
    if (!node->lacking[row]) return FADENET_LATE;
#define READ(k) \
    if (node->port == k && !read_payload(node, message, row, ports + k)) return FADENET_MALFORMED;
    if (message->length) { EACH_PORT(READ) }
    node->lacking[row] = false;
    node->awaited--;
    return FADENET_OK;
}

fadenet_status fadenet_finish(fadenet_node *node)
{
    while (advance(node)) continue;
    node->unfinished = false;
    forget_spans(node);
    bool sound = all_within(node->estimate, FADENET_ESTIMATE, (fadenet_real)READING_LIMIT);
    for (int32_t k = 0; k < FADENET_COVARIANCE; k += FADENET_ESTIMATE + 1) /* the variances */
        sound &= all_within(node->covariance + k, 1, LARGEST_REAL);
    if (sound) return FADENET_OK;
    perform(node, START, 0);
    return FADENET_RESTARTED;
}
