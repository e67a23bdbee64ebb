/* Runs every node on this computer, over ideal links.    cc *.c -lm && ./a.out < readings.csv
 *
 * It reads lines of time,node,value,... in order of time, with the nodes numbered from 0, and
 * prints time,node,x0,x1,... for every node after each time. An empty value is missing, and a
 * complex one is written 1+2j. A line of time,inputs,value,... gives the inputs to the motion that
 * hold from then on. With --check, it runs the test vectors instead.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fadenet.h"

#ifndef LOST_ON_THE_WAY /* define it, to try links that lose messages */
#define LOST_ON_THE_WAY(message, receiver) false
#endif

#define PARTS (1 + FADENET_COMPLEX)
#define WIDTH (FADENET_READING * FADENET_NODES / FADENET_SENSORS) /* numbers in a line */
#define KEPT (2 * FADENET_MESSAGES + 1) /* of a node's last messages: a token waits for a step */
#define CELL 100                        /* characters */
#define INPUTS (-1)                     /* in place of a sensor, in a line of inputs */

/* A node, with what it has sent, and how far it has read what its neighbours have. */
typedef struct {
    fadenet_node node;
    fadenet_message sent[KEPT];
    size_t count, read[FADENET_NEIGHBOURS + 1];
} Station;

typedef struct {
    char label[CELL]; /* the time as it was written */
    long double time;
    long line, sensor, turn; /* a sensor's further readings at one time make further steps */
    double numbers[WIDTH + FADENET_INPUTS];
} Row;

typedef struct {
    Station stations[FADENET_NODES];
    fadenet_real readings[FADENET_SENSORS * WIDTH];
    long turns[FADENET_SENSORS];
    long double origin, unit; /* of the input's times */
    int64_t step;
} Network;

static void stop(long line, const char *problem)
{
    fprintf(stderr, "line %ld: %s\n", line, problem);
    exit(2);
}

static void *allocated(void *memory)
{
    if (memory) return memory;
    fputs("there is not enough memory\n", stderr);
    exit(2);
}

/* Without blanks. Returns the comma, line feed or EOF that ended it. */
static int read_cell(char *cell, long line)
{
    int c, length = 0;
    while ((c = getchar()) != EOF && c != ',' && c != '\n') {
        if (length == CELL - 1) stop(line, "a number is too long");
        if (c != ' ' && c != '\t' && c != '\r') cell[length++] = (char)c;
    }
    cell[length] = '\0';
    return c;
}

static void parse_value(const char *cell, double *parts, long line)
{
    char *end;
    const double first = strtod(cell, &end);
    double real = *cell ? first : (double)NAN, imaginary = 0;
    if (FADENET_COMPLEX && *end) {
        if (*end == 'j') real = 0, imaginary = first;
        else imaginary = strtod(end, &end);
        if (*end++ != 'j') stop(line, "expected a complex number, as in 1+2j");
    }
    if (*end) stop(line, "expected a number, or nothing for a missing one");
    parts[PARTS - 1] = imaginary;
    parts[0] = real;
}

/* False at the end of the input. */
static bool read_row(Row *row, long *line)
{
    char cell[CELL], *end;
    int ending, count = 0, width = WIDTH;
    do ending = read_cell(row->label, row->line = ++*line);
    while (ending == '\n' && !*row->label);
    if (ending == EOF && !*row->label) return false;
    row->time = strtold(row->label, &end);
    if (*end || !*row->label || !isfinite(row->time) || ending != ',')
        stop(*line, "expected a time, a node and its values, with no header");
    ending = read_cell(cell, *line);
    row->sensor = strtol(cell, &end, 10);
    if (FADENET_INPUTS && !strcmp(cell, "inputs"))
        row->sensor = INPUTS, width = FADENET_INPUTS;
    else if (*end || !*cell || row->sensor < 0 || row->sensor >= FADENET_SENSORS)
        stop(*line, "expected a node's number, from 0");
    for (; ending == ','; count += PARTS) {
        if (count == width) stop(*line, "there are too many values");
        ending = read_cell(cell, *line);
        parse_value(cell, row->numbers + count, *line);
    }
    if (FADENET_INTERCEPT && count == WIDTH - PARTS) { /* the first regressor, 1, is left out */
        for (int k = WIDTH - 1; k >= 2 * PARTS; k--) row->numbers[k] = row->numbers[k - PARTS];
        parse_value("1", row->numbers + PARTS, *line);
        count = WIDTH;
    }
    if (count < FADENET_LEAST_READING) stop(*line, "there are too few values");
    while (count < width) row->numbers[count++] = (double)NAN;
    return true;
}

/* Hand a node what its neighbours have sent, as far as it can take that yet. */
static void deliver(Network *network, int32_t index)
{
    Station *station = &network->stations[index];
    for (int32_t k = 0, sender; (sender = fadenet_neighbour(index, k)) >= 0; k++) {
        Station *from = &network->stations[sender];
        for (; station->read[k] < from->count; station->read[k]++) {
            fadenet_message *message = &from->sent[station->read[k] % KEPT];
            const size_t length = message->length;
            if (LOST_ON_THE_WAY(message, index)) message->length = 0; /* so that none waits */
            const fadenet_status status = fadenet_hand_in(&station->node, message);
            message->length = length;
            if (status == FADENET_EARLY) break;
            if (status == FADENET_MALFORMED) { /* its sender has all but overflowed */
                message->length = 0;
                fadenet_hand_in(&station->node, message);
                message->length = length;
            }
        }
    }
}

/* Let a node go on until it must wait. Returns whether it got any further. */
static bool work(Network *network, int32_t index)
{
    Station *station = &network->stations[index];
    for (bool moved = false;; moved = true) {
        fadenet_message *message = &station->sent[station->count % KEPT];
        deliver(network, index);
        if (fadenet_awaited(&station->node) || !fadenet_next_message(&station->node, message))
            return moved;
        station->count += message->receiver != FADENET_NOBODY;
    }
}

static double seconds(const Network *network, long double time)
{
    return (double)((time - network->origin) * network->unit);
}

static void take_step(Network *network, const Row *row)
{
    for (int32_t k = 0; k < FADENET_NODES; k++)
        if (fadenet_take_reading(&network->stations[k].node, network->step,
                                 seconds(network, row->time),
                                 network->readings + k * FADENET_READING) != FADENET_OK)
            stop(row->line, "this time is before the prior's, or too far from the last");
    for (bool moved = true; moved;) {
        moved = false;
        for (int32_t k = 0; k < FADENET_NODES; k++) moved |= work(network, k);
    }
    for (int32_t k = 0; k < FADENET_NODES; k++)
        if (fadenet_finish(&network->stations[k].node) == FADENET_RESTARTED)
            fprintf(stderr, "line %ld: node %ld overflowed, and begins again\n", row->line, (long)k);
    network->step++;
}

#if FADENET_INPUTS
static void drive(Network *network, const Row *row)
{
    fadenet_real inputs[FADENET_INPUTS];
    for (int k = 0; k < FADENET_INPUTS; k++) inputs[k] = (fadenet_real)row->numbers[k];
    for (int32_t k = 0; k < FADENET_NODES; k++)
        fadenet_drive(&network->stations[k].node, seconds(network, row->time), inputs);
}
#else
#define drive(network, row) (void)0
#endif

static bool is_arrival(const Row *row)
{
    static const long sensors[] = FADENET_ARRIVALS;
    for (const long *sensor = sensors; *sensor >= 0; sensor++)
        if (*sensor == row->sensor) return isfinite(row->numbers[0]);
    return false;
}

/* Count times of arrival from their median, so that the time of sending is near 0. */
static void centre_arrivals(Row *rows, size_t count)
{
    double median = (double)INFINITY;
    for (Row *row = rows; row < rows + count; row++) {
        long later = 0; /* how many more are later than this one than are not */
        if (row->turn || !is_arrival(row)) continue;
        for (Row *other = rows; other < rows + count; other++)
            if (!other->turn && is_arrival(other)) later += *other->numbers > *row->numbers ? 1 : -1;
        if (later <= 0 && *row->numbers < median) median = *row->numbers;
    }
    for (Row *row = rows; row < rows + count; row++)
        if (is_arrival(row)) *row->numbers -= median;
}

/* These rows all have one time. */
static void take_time(Network *network, Row *rows, size_t count)
{
    long turns = 0;
    memset(network->turns, 0, sizeof network->turns);
    for (Row *row = rows; row < rows + count; row++)
        if (row->sensor == INPUTS) drive(network, row), row->turn = -1;
        else if ((row->turn = network->turns[row->sensor]++) == turns) turns++;
    if (!turns) return;
    centre_arrivals(rows, count);
    for (long turn = 0; turn < turns; turn++) {
        for (long k = 0; k < FADENET_SENSORS * WIDTH; k++) network->readings[k] = (fadenet_real)NAN;
        for (Row *row = rows; row < rows + count; row++)
            for (long k = 0; row->turn == turn && k < WIDTH; k++)
                network->readings[row->sensor * WIDTH + k] = (fadenet_real)row->numbers[k];
        take_step(network, rows);
    }
    for (long sensor = 0; sensor < FADENET_SENSORS; sensor++) {
        const fadenet_real *x = network->stations[sensor % FADENET_NODES].node.estimate;
        printf("%s,%ld", rows->label, sensor);
        for (int k = 0; k < FADENET_ESTIMATE; k++)
            printf(k % PARTS ? "%+.17gj" : ",%.17g", (double)x[k]);
        putchar('\n');
    }
    fflush(stdout);
}

/* The shortest gap between the times, if the others are multiples of it, or else a counter's 1. */
static double spacing(const Row *rows, size_t count)
{
    long double shortest = 0, moves = 0;
    bool whole = true, even = true;
    for (size_t k = 1; k < count; k++) {
        const long double gap = rows[k].time - rows[k - 1].time;
        if (gap > 0 && (shortest == 0 || gap < shortest)) shortest = gap;
        whole &= gap == rintl(gap);
    }
    if (shortest == 0) return 1;
    for (size_t k = 1; k < count; k++) {
        const long double gaps = (rows[k].time - rows[k - 1].time) / shortest;
        even &= fabsl(gaps - rintl(gaps)) <= 0.02L;
        if (!even && !(whole && shortest <= 4))
            stop(rows[k].line, "the times lie on no grid; export with data.period");
        moves += rintl(gaps);
    }
    return even ? (double)((rows[count - 1].time - rows->time) / moves) : 1;
}

/* As in a log, times that fall in this century are taken to count from 1970, in any usual unit. */
static void start(Network *network, const Row *rows, size_t count)
{
    const long double stated = FADENET_TIME_UNIT, units[] = {1, 1e-3L, 1e-6L, 1e-9L};
    network->unit = stated > 0 ? stated : 1;
    for (int k = 0; k < 4; k++) {
        const long double unit = stated > 0 ? stated : units[k];
        if (rows->time * unit >= 946684800 && rows->time * unit <= 4102444800.0L)
            network->origin = rows->time, network->unit = unit;
    }
    const double prior = FADENET_PRIOR_TIME;
    for (int32_t k = 0; k < FADENET_NODES; k++)
        fadenet_start(&network->stations[k].node, k,
                      seconds(network, isnan(prior) ? rows->time : prior));
    if (!FADENET_DISCRETE || FADENET_PERIOD > 0) return;
    const double period = spacing(rows, count) * (double)network->unit;
    const double before = (seconds(network, rows->time) - network->stations->node.start) / period;
    if (fabs(before - rint(before)) > 0.01)
        stop(rows->line, "the prior's time is not on these times' grid; export with data.period");
    for (int32_t k = 0; k < FADENET_NODES; k++) network->stations[k].node.period = period;
}

/* The readings alone set the clock. False if there is none. */
static bool start_by_readings(Network *network, const Row *rows, size_t count)
{
    Row *readings = (Row *)allocated(malloc((count + 1) * sizeof *rows));
    size_t found = 0;
    for (const Row *row = rows; row != rows + count; row++)
        if (row->sensor != INPUTS) readings[found++] = *row;
    if (found) start(network, readings, found);
    free(readings);
    return found;
}

static void take_rows(Network *network, Row *rows, size_t count)
{
    if (!count || !(network->step || start_by_readings(network, rows, count))) return;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rows[end].time == rows[first].time) end++;
        take_time(network, rows + first, end - first);
    }
}

static void run(Network *network)
{
    /* A motion in discrete time with no stated period must see all the times first. */
    const bool streaming = !FADENET_DISCRETE || FADENET_PERIOD > 0;
    bool begun = false; /* by a reading */
    size_t count = 0, room = 0;
    long line = 0;
    Row row, *rows = NULL;
    while (read_row(&row, &line)) {
        if (count && row.time < rows[count - 1].time) stop(line, "the times must not go back");
        if (begun && streaming && row.time > rows[count - 1].time)
            take_rows(network, rows, count), count = 0;
        begun |= row.sensor != INPUTS;
        if (count == room)
            rows = (Row *)allocated(realloc(rows, (room = 2 * room + 1) * sizeof row));
        rows[count++] = row;
    }
    take_rows(network, rows, count);
    free(rows);
}

int main(int count, char **arguments)
{
    long failed = 0;
    if (count > 2 || (count == 2 && strcmp(arguments[1], "--check"))) {
        fprintf(stderr, "usage: %s < readings.csv, or %s --check\n", *arguments, *arguments);
        return 2;
    }
    Network *network = (Network *)allocated(calloc(1, sizeof(Network)));
    if (count == 1)
        run(network);
    else if ((failed = fadenet_check(&network->stations->node, network->stations->sent)))
        printf("vector %ld differs\n", failed);
    else
        puts("all vectors pass");
    free(network);
    return failed || ferror(stdout);
}
