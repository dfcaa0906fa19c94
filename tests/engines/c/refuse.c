// refuse URL: mistakes get errors and do no harm, and a silent server stalls no call.

#include "rig.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#define GIVES(result, call, words) CHECK((call) == STIGMA_RESULT_##result && strstr(stigma_last_error(), words))
#define BAD(call, words) GIVES(BAD_ARGUMENT, call, words)

static StigmaFrame frame;
static char text[512];
static uint8_t bytes[5000];
static size_t count;

static void bad_logins(const char *url) {
    StigmaClient client = 0;
    BAD(stigma_join(NULL, &client), "`login` is null");
    BAD(stigma_join(&(StigmaLogin){.url = url}, NULL), "`client` is null");
    BAD(stigma_join(&(StigmaLogin){0}, &client), "`url` is null");
    BAD(stigma_join(&(StigmaLogin){.url = url, .name = "\xff"}, &client), "`name` is not UTF-8");
    BAD(stigma_join(&(StigmaLogin){.url = url, .token = "\xc3"}, &client), "`token` is not UTF-8");
    BAD(stigma_join(&(StigmaLogin){.url = url, .name = "two\nlines"}, &client), "control characters");
    BAD(stigma_join(&(StigmaLogin){.url = url, .key = bytes, .key_length = 15}, &client), "16 bytes");
    BAD(stigma_join(&(StigmaLogin){.url = url, .key = bytes, .key_length = SIZE_MAX}, &client), "at most 16");
    BAD(stigma_join(&(StigmaLogin){.url = url, .key_length = 16}, &client), "`key` is null");
    BAD(stigma_join(&(StigmaLogin){.url = url, .transport = 3}, &client), "no transport 3");
    CHECK(client == 0);
}

static void fails_to_join(StigmaLogin login, const char *words) {
    StigmaClient client;
    OK(stigma_join(&login, &client));
    UNTIL(client, frame, frame.status == STIGMA_STATUS_ENDED);
    OK(stigma_end_reason(client, text, sizeof text, NULL));
    CHECK(strstr(text, words));
    CHECK(stigma_send_json(client, "\"Report\"") == STIGMA_RESULT_ENDED);
    OK(stigma_leave(client));
}

static void bad_values(StigmaClient client) {
    BAD(stigma_send(client, NULL, 1), "`bytes` is null");
    BAD(stigma_send(client, NULL, 0), "ends too soon");
    BAD(stigma_send(client, bytes, 4097), "at most 4096");
    BAD(stigma_send(client, bytes, SIZE_MAX), "at most 4096");
    BAD(stigma_send(client, (const uint8_t[]){99}, 1), "not in its schema");
    BAD(stigma_send(client, (const uint8_t[]){2, 0}, 2), "after its end");
    BAD(stigma_set_input(client, bytes, 49), "at most 48");
    BAD(stigma_set_input(client, (const uint8_t[]){2}, 1), "malformed");
    BAD(stigma_send_json(client, NULL), "`json` is null");
    BAD(stigma_send_json(client, "\"\xff\""), "not UTF-8");
    BAD(stigma_send_json(client, "{"), "not JSON");
    BAD(stigma_send_json(client, "{\"Hit\": -1}"), "the value.Hit must be a whole number that fits u32");
    BAD(stigma_set_input_json(client, "{\"fir\": true}"), "only fire");
    memset(bytes, '[', sizeof bytes - 1);
    BAD(stigma_send_json(client, (const char *)bytes), "not JSON");

    StigmaView views[5] = {{.range_mm = 0}, {.centre.kind = 3, .range_mm = 1}};
    BAD(stigma_set_views(client, views, 5), "at most 4");
    BAD(stigma_set_views(client, views, 1), "above zero");
    BAD(stigma_set_views(client, views + 1, 1), "no kind of centre 3");
    BAD(stigma_set_views(client, NULL, 1), "`views` is null");
    BAD(stigma_follow(client, NULL), "`centre` is null");
    BAD(stigma_path(client, frame.ship, NAN, NULL, 0, &count), "zero or more");
    OK(stigma_steer(client, NAN, INFINITY, -1e30f));
    OK(stigma_steer(client, 0, 0, 0));
    OK(stigma_follow(client, &(StigmaCentre){.kind = STIGMA_CENTRE_KIND_POINT, .x_mm = INT64_MIN, .y_mm = INT64_MAX}));
    next_frame(client, &frame);
    StigmaBody ship;
    OK(stigma_body(client, frame.ship, &ship));
    CHECK(ship.position_m.x > 1.8e16);
}

static void bad_places(StigmaClient client) {
    StigmaBody bodies[2];
    BAD(stigma_update(client, NULL), "`frame` is null");
    BAD(stigma_bodies(client, NULL, 8, &count), "`out` is null");
    BAD(stigma_bodies(client, bodies, 2, NULL), "`count` is null");
    BAD(stigma_bodies(client, bodies, SIZE_MAX, &count), "cannot have");
    BAD(stigma_bodies(client, (StigmaBody *)((uintptr_t)bodies + 1), 1, &count), "not aligned");
    BAD(stigma_body(client, frame.ship, NULL), "`out` is null");
    BAD(stigma_orbit(client, frame.ship, NULL), "`out` is null");
    BAD(stigma_parts(client, frame.ship, NULL, 1, &count), "`out` is null");
    BAD(stigma_corners(client, frame.ship, NULL, 1, &count), "`out` is null");
    BAD(stigma_joints(client, NULL, 1, &count), "`out` is null");
    BAD(stigma_swarms(client, NULL, 1, &count), "`out` is null");
    BAD(stigma_events(client, NULL, 1, &count), "`out` is null");
    BAD(stigma_key(client, NULL, 16, &count), "`out` is null");
    BAD(stigma_end_reason(client, NULL, 1, NULL), "`out` is null");
    BAD(stigma_component(client, frame.ship, NULL, bytes, 8, &count), "`name` is null");
    BAD(stigma_component_json(client, frame.ship, "\x80", text, 8, NULL), "`name` is not UTF-8");
    BAD(stigma_find_component(client, "hull", NULL, NULL), "`number` is null");
    BAD(stigma_event_value(client, SIZE_MAX, bytes, 8, &count), "no event");
    GIVES(NOT_FOUND, stigma_component(client, frame.ship, "hul", bytes, 8, &count), "no component \"hul\"");
    GIVES(NOT_FOUND, stigma_name(client, 999, text, sizeof text, NULL), "not in view");

    bodies[0].id = 77;
    GIVES(TOO_SMALL, stigma_bodies(client, bodies, 2, &count), "needs room for 6");
    CHECK(count == 6 && bodies[0].id == 77);
    char name[4] = "...";
    GIVES(TOO_SMALL, stigma_name(client, frame.ship, name, 3, &count), "needs room for 4");
    CHECK(count == 3 && strcmp(name, "...") == 0);
    OK(stigma_name(client, frame.ship, name, 4, &count));
    CHECK(strcmp(name, "Bob") == 0);
}

// The listener is this program's own, and never answers. To wait for it would take 5 s.
static void silent_server(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(listener >= 0 && bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    char url[32];
    snprintf(url, sizeof url, "http://127.0.0.1:%d", ntohs(address.sin_port));

    double start_s = now_s();
    StigmaClient client;
    OK(stigma_join(&(StigmaLogin){.url = url}, &client));
    int asked = accept(listener, NULL, NULL);
    OK(stigma_steer(client, 1, 0, 0));
    OK(stigma_update(client, &frame));
    CHECK(frame.status == STIGMA_STATUS_JOINING && frame.body_count == 0);
    CHECK(stigma_send_json(client, "\"Report\"") == STIGMA_RESULT_NOT_JOINED);
    OK(stigma_leave(client));
    CHECK(now_s() - start_s < 2);
    close(asked);
    close(listener);
}

int main(int argument_count, char **arguments) {
    CHECK(argument_count == 2 && strcmp(stigma_last_error(), "") == 0);
    const char *url = arguments[1];
    bad_logins(url);
    fails_to_join((StigmaLogin){.url = "ftp://127.0.0.1"}, "not a server's address");
    fails_to_join((StigmaLogin){.url = url, .game = "chess"}, "chess");
    silent_server();

    StigmaClient client;
    OK(stigma_join(&(StigmaLogin){.url = url, .name = "Bob"}, &client));
    UNTIL(client, frame, frame.body_count == 6);
    bad_places(client);
    bad_values(client);
    OK(stigma_send_json(client, "{\"Hit\": 1}"));
    CHECK(strcmp(next_notice(client), "{\"Hull\":99}") == 0);

    OK(stigma_shutdown());
    BAD(stigma_update(client, &frame), "there is no client");
    BAD(stigma_leave(client), "there is no client");
    BAD(stigma_steer(0, 0, 0, 0), "there is no client");
    OK(stigma_join(&(StigmaLogin){.url = url}, &client));
    UNTIL(client, frame, frame.status == STIGMA_STATUS_PLAYING);
    OK(stigma_shutdown());
    puts("C with bad arguments: ok");
}
