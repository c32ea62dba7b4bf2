/* Requests that arrive by themselves, at random, whether or not the server has kept up. */
#pragma once

#include "server.h"

/* The server starts a batch once `least` requests are waiting, and takes at most `most`. */
typedef struct Policy {
    const char *name;
    long least, most;
} Policy;

/* Independent clients leave gaps of an exponential distribution. Times count from the start. */
static inline double *draw_arrivals_ms(long count, double per_second)
{
    double *arrivals = host_allocate(count, sizeof *arrivals);
    uint64_t random = 5;
    double time = 0;
    for (long i = 0; i < count; i++) {
        time -= log(1 - next_uniform(&random)) * 1e3 / per_second;
        arrivals[i] = time;
    }
    return arrivals;
}

/* Each time of arrival is replaced by that request's latency. */
static inline void serve(Server *server, Policy policy, const uint8_t *pixels, long count,
                         double *times_ms, float *answers)
{
    double start = now_ms();
    for (long first = 0; first < count;) {
        double now = now_ms() - start;
        long rows = 0;
        while (rows < policy.most && first + rows < count && times_ms[first + rows] <= now) {
            rows++;
        }
        if (rows >= policy.least || first + rows == count) {
            answer(server, pixels + first * server->request_bytes, rows, answers + first * CLASSES);
            double done = now_ms() - start;
            for (long end = first + rows; first < end; first++) {
                times_ms[first] = done - times_ms[first];
            }
        }
    }
}

static inline int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The time that this share of the requests stay within. It sorts them. */
static inline double percentile(double *times, long count, double share)
{
    qsort(times, count, sizeof *times, compare_doubles);
    return times[(long)(share * (double)(count - 1))];
}
