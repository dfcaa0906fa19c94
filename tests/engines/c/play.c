// play URL quic|websocket: joins, plays and leaves a real server of the test game.

#include "rig.h"
#include "sample.h"

enum { BEACON = 1, PLANET, MOON, TUG, BARGE };

static StigmaFrame frame;

static StigmaBody body_of(StigmaClient client, uint64_t id) {
    StigmaBody body;
    OK(stigma_body(client, id, &body));
    return body;
}

static void see(StigmaClient client) {
    StigmaBody bodies[16];
    size_t count;
    UNTIL(client, frame, frame.body_count == 6);
    OK(stigma_bodies(client, bodies, 16, &count));
    CHECK(count == 6 && bodies[0].id == BEACON && bodies[5].id == frame.ship);
    CHECK(bodies[0].x_mm == 9000000000000000000 && bodies[0].y_mm == 300000);
    CHECK(bodies[0].position_m.y == (double)(300000 - frame.origin_y_mm) / 1e3);
    CHECK(hypot(bodies[5].position_m.x, bodies[5].position_m.y) < 0.01);

    char name[16];
    OK(stigma_name(client, frame.ship, name, sizeof name, NULL));
    CHECK(strcmp(name, "Céa") == 0);
    StigmaPart part;
    StigmaVector corners[4];
    OK(stigma_parts(client, BEACON, &part, 1, &count));
    OK(stigma_corners(client, BEACON, corners, 4, &count));
    CHECK(part.corner_count == 4 && corners[0].x == 4 && corners[0].y == 2);

    StigmaJoint rod;
    OK(stigma_joints(client, &rod, 1, &count));
    CHECK(count == 1 && rod.kind == STIGMA_JOINT_KIND_ROD && rod.from + rod.to == TUG + BARGE && rod.length_m == 30);
    StigmaOrbit orbit;
    OK(stigma_orbit(client, MOON, &orbit));
    CHECK(orbit.primary == PLANET && fabs(orbit.periapsis_m - 200) < 10);
    StigmaVector path[1024], planet_m = body_of(client, PLANET).position_m;
    OK(stigma_path(client, MOON, orbit.period_s / 2, path, 1024, &count));
    CHECK(count > 50 && fabs(path[count - 1].y - (planet_m.y - 200)) < 20);

    OK(stigma_follow(client, &(StigmaCentre){.kind = STIGMA_CENTRE_KIND_POINT, .x_mm = 8999999999999999999}));
    next_frame(client, &frame);
    CHECK(body_of(client, BEACON).position_m.x == 0.001);
    OK(stigma_follow(client, &(StigmaCentre){.kind = STIGMA_CENTRE_KIND_SHIP}));
}

static void fly(StigmaClient client) {
    double forward_m_s, spin_rad_s;
    const char *moving = "{\"Moving\":{\"forward_m_s\":%lf,\"spin_rad_s\":%lf}}";
    OK(stigma_steer(client, 1, 0, 0));
    do {
        OK(stigma_send_json(client, "\"Report\""));
        CHECK(sscanf(next_notice(client), moving, &forward_m_s, &spin_rad_s) == 2);
    } while (forward_m_s < 5);
    OK(stigma_steer(client, 0, 0, 1));
    UNTIL(client, frame, body_of(client, frame.ship).spin_rad_s > 1);
    StigmaVector beacon_m_s = body_of(client, BEACON).velocity_m_s;
    CHECK(hypot(beacon_m_s.x, beacon_m_s.y) > 4.9);
    OK(stigma_steer(client, 0, 0, 0));
}

static void talk(StigmaClient client) {
    CHECK(has_component(client, frame.ship, "hull", "{\"points\":100}"));
    CHECK(has_component(client, frame.ship, "class", "\"so so\""));
    CHECK(has_component(client, frame.ship, "components", "[42]"));
    CHECK(has_component(client, STIGMA_NODE, "2-roll", "[\"Céa\"]"));
    OK(stigma_send(client, (const uint8_t[]){0, 30}, 2));
    CHECK(strcmp(next_notice(client), "{\"Hull\":70}") == 0);
    uint8_t hull[8];
    size_t count;
    UNTIL(client, frame, has_component(client, frame.ship, "hull", "{\"points\":70}"));
    OK(stigma_component(client, frame.ship, "hull", hull, sizeof hull, &count));
    CHECK(count == 1 && hull[0] == 70);

    OK(stigma_set_input_json(client, "{\"fire\": true}"));
    OK(stigma_set_input(client, (const uint8_t[]){0}, 1));
    UNTIL(client, frame, has_component(client, STIGMA_PLAYER, "taps", "1"));

    OK(stigma_send_json(client, "{\"Compare\":" SAMPLE "}"));
    CHECK(strcmp(next_notice(client), "{\"Compared\":{\"is_same\":true,\"sample\":" SAMPLE "}}") == 0);

    OK(stigma_send_json(client, "\"Refit\""));
    UNTIL(client, frame, find_event(client, STIGMA_EVENT_KIND_RESHAPED, frame.ship) >= 0);
    CHECK(fabs(body_of(client, frame.ship).radius_m - hypot(10, 2)) < 0.002);
    UNTIL(client, frame, stigma_component(client, frame.ship, "class", hull, 8, &count) == STIGMA_RESULT_NOT_FOUND);
}

static void resume(StigmaClient client) {
    StigmaFrame before = frame;
    OK(stigma_reconnect(client));
    OK(stigma_send_json(client, "{\"Hit\": 5}"));
    CHECK(strcmp(next_notice(client), "{\"Hull\":65}") == 0);
    UNTIL(client, frame, frame.status == STIGMA_STATUS_PLAYING);
    CHECK(frame.resumes == 1 && frame.has_kept_seat && frame.ship == before.ship && frame.player == before.player);
    OK(stigma_send_json(client, "{\"Hit\": 5}"));
    CHECK(strcmp(next_notice(client), "{\"Hull\":60}") == 0);
}

// A second client with the first one's key takes its seat.
static StigmaClient take_over(StigmaClient first, StigmaLogin login) {
    uint8_t key[STIGMA_KEY_BYTES];
    OK(stigma_key(first, key, sizeof key, &login.key_length));
    login.key = key;
    uint64_t ship = frame.ship;
    StigmaClient second;
    OK(stigma_join(&login, &second));
    UNTIL(first, frame, frame.status == STIGMA_STATUS_ENDED);
    CHECK(frame.close_code == 9 && stigma_send_json(first, "\"Report\"") == STIGMA_RESULT_ENDED);
    OK(stigma_leave(first));
    UNTIL(second, frame, find_event(second, STIGMA_EVENT_KIND_SEAT_TAKEN_OVER, 0) >= 0);
    UNTIL(second, frame, frame.ship == ship);
    return second;
}

static void lose_the_ship(StigmaClient client) {
    uint64_t ship = frame.ship;
    OK(stigma_send_json(client, "\"Scuttle\""));
    UNTIL(client, frame, find_event(client, STIGMA_EVENT_KIND_LEFT, ship) >= 0);
    CHECK(frame.ship == 0 && body_of(client, ship).radius_m > 10);
    // The origin coasts on.
    StigmaFrame lost = frame;
    UNTIL(client, frame,
          llabs(frame.origin_x_mm - lost.origin_x_mm) + llabs(frame.origin_y_mm - lost.origin_y_mm) > 999);
    CHECK(stigma_body(client, ship, &(StigmaBody){0}) == STIGMA_RESULT_NOT_FOUND);
}

// A spectator sees that the goodbye has come, well before the server would give up on the player.
static void leave(StigmaClient client, StigmaLogin login) {
    login.is_spectating = 1;
    StigmaClient watcher;
    OK(stigma_join(&login, &watcher));
    StigmaView view = {.centre = {.kind = STIGMA_CENTRE_KIND_BODY, .body = BEACON}, .range_mm = 2000000};
    OK(stigma_set_views(watcher, &view, 1));
    UNTIL(watcher, frame, frame.body_count == 5 && has_component(watcher, STIGMA_NODE, "2-roll", "[\"Céa\"]"));
    CHECK(frame.ship == 0);
    double left_s = now_s();
    OK(stigma_leave(client));
    UNTIL(watcher, frame, has_component(watcher, STIGMA_NODE, "2-roll", "[]"));
    CHECK(now_s() - left_s < 5);
}

int main(int count, char **arguments) {
    CHECK(count == 3);
    StigmaTransport transport = strcmp(arguments[2], "quic") ? STIGMA_TRANSPORT_WEBSOCKET : STIGMA_TRANSPORT_QUIC;
    StigmaLogin login = {.url = arguments[1], .name = "Céa", .game = "oddities", .game_version = 1};
    login.transport = transport;
    StigmaClient client;
    OK(stigma_join(&login, &client));
    UNTIL(client, frame, frame.status != STIGMA_STATUS_JOINING);
    CHECK(frame.status == STIGMA_STATUS_PLAYING && frame.transport == transport && frame.ship != 0);
    CHECK(frame.tick_rate_hz == 64 && frame.close_code == -1);
    see(client);
    fly(client);
    talk(client);
    resume(client);
    client = take_over(client, login);
    lose_the_ship(client);
    leave(client, login);
    OK(stigma_shutdown());
    printf("C over %s: ok\n", arguments[2]);
}
