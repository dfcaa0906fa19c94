// upgrade URL: a client resumes when its server restarts as a later build, and never reads a component by an old type.

#include "rig.h"

int main(int count, char **arguments) {
    CHECK(count == 2);
    uint8_t key[STIGMA_KEY_BYTES];
    StigmaLogin login = {.url = arguments[1]};
    StigmaClient client;
    StigmaFrame frame;
    OK(stigma_join(&login, &client));
    UNTIL(client, frame, frame.ship != 0);
    uint64_t ship = frame.ship;
    OK(stigma_set_input_json(client, "{\"fire\": true}"));
    UNTIL(client, frame, has_component(client, STIGMA_PLAYER, "taps", "1"));
    puts("ready");
    fflush(stdout);

    UNTIL(client, frame, frame.status != STIGMA_STATUS_PLAYING);
    OK(stigma_send_json(client, "{\"Hit\": 5}"));
    UNTIL(client, frame, has_component(client, ship, "hull", "{\"points\":95}"));
    CHECK(frame.resumes == 1 && frame.has_kept_seat && frame.ship == ship);
    char json[64];
    CHECK(stigma_component_json(client, STIGMA_PLAYER, "taps", json, sizeof json, NULL) == STIGMA_RESULT_NOT_FOUND);

    // A new client fetches the new schema.
    OK(stigma_key(client, key, sizeof key, &login.key_length));
    login.key = key;
    OK(stigma_join(&login, &client));
    UNTIL(client, frame, has_component(client, STIGMA_PLAYER, "taps", "{\"has_tapped\":true}"));
    OK(stigma_shutdown());
    puts("C across a restart: ok");
}
