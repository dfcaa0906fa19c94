// Checks, and waiting by frames.

#define _POSIX_C_SOURCE 200809L

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "stigma.h"

#define CHECK(holds)                                                                                                   \
    do {                                                                                                               \
        if (!(holds)) {                                                                                                \
            fprintf(stderr, "%s:%d: not so: %s (last error: %s)\n", __FILE__, __LINE__, #holds, stigma_last_error());  \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)

#define OK(call) CHECK((call) == STIGMA_RESULT_OK)

// Updates `client` into `frame` until the condition holds.
#define UNTIL(client, frame, holds)                                                                                    \
    for (double start_s = now_s(); next_frame(client, &frame), !(holds);)                                              \
    CHECK(now_s() - start_s < 60)

static inline double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline void next_frame(StigmaClient client, StigmaFrame *frame) {
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    OK(stigma_update(client, frame));
}

static inline bool has_component(StigmaClient client, uint64_t holder, const char *name, const char *expected) {
    char json[256];
    return stigma_component_json(client, holder, name, json, sizeof json, NULL) == STIGMA_RESULT_OK &&
           strcmp(json, expected) == 0;
}

// The place of this frame's first such event, or -1.
static inline int find_event(StigmaClient client, StigmaEventKind kind, uint64_t holder) {
    StigmaEvent events[256];
    size_t count;
    OK(stigma_events(client, events, 256, &count));
    for (size_t at = 0; at < count; at++) {
        if (events[at].kind == kind && events[at].holder == holder) {
            return (int)at;
        }
    }
    return -1;
}

// Waits for a notice, and gives its JSON, which lasts until the next.
static inline const char *next_notice(StigmaClient client) {
    static char json[4096];
    StigmaFrame frame;
    int at;
    UNTIL(client, frame, (at = find_event(client, STIGMA_EVENT_KIND_NOTICE, 0)) >= 0);
    OK(stigma_event_value_json(client, (size_t)at, json, sizeof json, NULL));
    return json;
}
