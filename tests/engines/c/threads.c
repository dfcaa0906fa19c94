// threads URL: many threads call on one client, and a shutdown comes in the midst of their calls.

#include "rig.h"

#include <pthread.h>

enum { THREADS = 4, HITS_EACH = 20 };

static StigmaClient client;

// It goes on until the client is gone.
static void *call(void *unused) {
    for (int hit = 0; hit < HITS_EACH; hit++) {
        OK(stigma_send_json(client, "{\"Hit\": 1}"));
    }
    StigmaFrame frame;
    StigmaBody bodies[64];
    size_t count;
    while (stigma_update(client, &frame) == STIGMA_RESULT_OK && stigma_steer(client, 1, 0, 1) == STIGMA_RESULT_OK &&
           stigma_bodies(client, bodies, 64, &count) == STIGMA_RESULT_OK) {
        nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
    }
    CHECK(strstr(stigma_last_error(), "there is no client"));
    return unused;
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    StigmaFrame frame;
    OK(stigma_join(&(StigmaLogin){.url = arguments[1]}, &client));
    UNTIL(client, frame, frame.ship != 0);
    pthread_t threads[THREADS];
    for (int at = 0; at < THREADS; at++) {
        CHECK(pthread_create(&threads[at], NULL, call, NULL) == 0);
    }
    UNTIL(client, frame, has_component(client, frame.ship, "hull", "{\"points\":20}"));
    OK(stigma_shutdown());
    for (int at = 0; at < THREADS; at++) {
        CHECK(pthread_join(threads[at], NULL) == 0);
    }
    // Each thread has an error of its own.
    CHECK(!strstr(stigma_last_error(), "there is no client"));
    puts("C on many threads: ok");
}
