// fuzz URL SEED CALLS: calls at random, with odd numbers, damaged text and arrays of every size.
// None may panic or write outside its array, and the server must take all that the library has let through.

#include "rig.h"
#include "sample.h"

#include <float.h>

#define PICK(array) ((array)[below(sizeof(array) / sizeof *(array))])

enum { ROOM_BYTES = 8192, CANARY = 0xa5, CALLS_A_FRAME = 50 };

static uint64_t state;
static StigmaFrame frame;
static size_t count;

// The sanitizer cannot see the library's writes, so what follows each array is checked by hand.
static union {
    max_align_t alignment;
    uint8_t bytes[ROOM_BYTES];
} room;
static size_t offered_bytes;

// SplitMix64.
static uint64_t next(void) {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static size_t below(size_t end) { return (size_t)(next() % end); }

static size_t capacity_for(size_t item_bytes) {
    size_t capacity = below(2) ? below(8) : below(ROOM_BYTES / 2 / item_bytes);
    offered_bytes = capacity * item_bytes;
    return capacity;
}

#define LIST(type) (type *)(void *)room.bytes, capacity_for(sizeof(type)), &count
#define ONE(type) (offered_bytes = sizeof(type), (type *)(void *)room.bytes)

static uint64_t any_id(void) {
    uint64_t ids[] = {0, 1 + below(5), 3, frame.ship, frame.ship, STIGMA_PLAYER, STIGMA_NODE, next()};
    return PICK(ids);
}

static int64_t any_mm(void) {
    int64_t lengths_mm[] = {0, 1, -1, 500000, 9000000000000000000, INT64_MIN, INT64_MAX, (int64_t)next()};
    return PICK(lengths_mm);
}

static double any_number(void) {
    double numbers[] = {0, -0.0, 1, -1, 0.5, 600, 1e30, DBL_MIN, DBL_MAX, INFINITY, -INFINITY, NAN};
    return PICK(numbers);
}

static StigmaCentre any_centre(void) { return (StigmaCentre){any_id(), any_mm(), any_mm(), (uint32_t)below(4)}; }

static const char *damaged(const char *sound) {
    static char text[sizeof SAMPLE + 32];
    strcpy(text, sound);
    for (size_t left = below(3); left > 0 && *text; left--) {
        char others[] = {'0', '9', '-', 'e', '"', '[', '{', '\\', 0, (char)next()};
        text[below(strlen(text))] = PICK(others);
    }
    return text;
}

static const char *any_name(void) {
    const char *names[] = {"hull", "class", "components", "2-roll", "taps"};
    return damaged(PICK(names));
}

static const uint8_t *any_bytes(void) {
    static uint8_t bytes[8];
    for (size_t at = 0; at < sizeof bytes; at++) {
        uint8_t some[] = {0, 1, 2, 3, 251, 255, (uint8_t)(next() | 8)};
        bytes[at] = PICK(some);
    }
    return bytes;
}

static StigmaResult act(StigmaClient client) {
    const char *messages[] = {"{\"Compare\":" SAMPLE "}", "{\"Hit\":1000}", "\"Report\""};
    StigmaView views[2] = {{any_centre(), any_mm()}, {any_centre(), any_mm()}};
    if (below(1000) == 0) {
        return stigma_reconnect(client);
    }
    switch (below(8)) {
    case 0:
        return stigma_steer(client, (float)any_number(), (float)any_number(), (float)any_number());
    case 1:
        return stigma_set_input(client, any_bytes(), below(3));
    case 2:
        return stigma_set_input_json(client, damaged("{\"fire\":true}"));
    case 3:
        return stigma_send(client, any_bytes(), below(5));
    case 4:
        return stigma_send_json(client, damaged(PICK(messages)));
    case 5:
        return stigma_set_views(client, views, below(3));
    case 6:
        return stigma_set_view_bodies(client, (uint16_t)next());
    default:
        return stigma_follow(client, &views[0].centre);
    }
}

static StigmaResult look(StigmaClient client) {
    uint32_t number, version;
    switch (below(17)) {
    case 0:
        return stigma_bodies(client, LIST(StigmaBody));
    case 1:
        return stigma_body(client, any_id(), ONE(StigmaBody));
    case 2:
        return stigma_name(client, any_id(), LIST(char));
    case 3:
        return stigma_parts(client, any_id(), LIST(StigmaPart));
    case 4:
        return stigma_corners(client, any_id(), LIST(StigmaVector));
    case 5:
        return stigma_joints(client, LIST(StigmaJoint));
    case 6:
        return stigma_swarms(client, LIST(StigmaSwarm));
    case 7:
        return stigma_orbit(client, any_id(), ONE(StigmaOrbit));
    case 8:
        return stigma_path(client, any_id(), any_number(), LIST(StigmaVector));
    case 9:
        return stigma_component(client, any_id(), any_name(), LIST(uint8_t));
    case 10:
        return stigma_component_json(client, any_id(), any_name(), LIST(char));
    case 11:
        return stigma_find_component(client, any_name(), &number, &version);
    case 12:
        return stigma_events(client, LIST(StigmaEvent));
    case 13:
        return stigma_event_value(client, below(3), LIST(uint8_t));
    case 14:
        return stigma_event_value_json(client, below(3), LIST(char));
    case 15:
        return stigma_key(client, LIST(uint8_t));
    default:
        return stigma_end_reason(client, LIST(char));
    }
}

// Joins with a damaged login, but never with a damaged address, which could be anyone's.
static StigmaResult visit(const char *url) {
    StigmaLogin login = {.url = url, .name = damaged("Eve"), .key = room.bytes, .key_length = below(2) * below(18)};
    login.token = below(2) ? NULL : login.name;
    login.game = below(2) ? NULL : login.name;
    login.game_version = (uint32_t)next();
    login.transport = (uint32_t)below(4);
    login.resume_for_ms = (uint32_t)next();
    login.is_spectating = (uint32_t)below(3);
    StigmaClient visitor;
    StigmaResult result = stigma_join(&login, &visitor);
    return result == STIGMA_RESULT_OK ? stigma_leave(visitor) : result;
}

int main(int argument_count, char **arguments) {
    CHECK(argument_count == 4);
    state = strtoull(arguments[2], NULL, 10);
    StigmaClient client;
    OK(stigma_join(&(StigmaLogin){.url = arguments[1]}, &client));
    size_t calls = strtoull(arguments[3], NULL, 10), results[STIGMA_RESULT_PANICKED + 1] = {0};
    for (size_t call = 0; call < calls; call++) {
        // The first calls come before the join.
        if (call == 500) {
            UNTIL(client, frame, frame.status == STIGMA_STATUS_PLAYING);
        } else if (call % CALLS_A_FRAME == 0) {
            next_frame(client, &frame);
            CHECK(frame.status != STIGMA_STATUS_ENDED);
        }
        memset(room.bytes, CANARY, ROOM_BYTES);
        offered_bytes = 0;
        StigmaClient called = below(50) ? client : next();
        StigmaResult result = below(1000) == 0 ? visit(arguments[1]) : below(8) == 0 ? act(called) : look(called);
        CHECK(result < STIGMA_RESULT_FAILED);
        results[result]++;
        for (size_t at = result == STIGMA_RESULT_OK ? offered_bytes : 0; at < ROOM_BYTES; at++) {
            CHECK(room.bytes[at] == CANARY);
        }
    }
    for (size_t result = STIGMA_RESULT_OK; result <= STIGMA_RESULT_NOT_FOUND; result++) {
        CHECK(results[result] > calls / 50);
    }

    // Messages arrive in order, so the server has taken all the others.
    UNTIL(client, frame, stigma_send_json(client, "\"Dismiss\"") != STIGMA_RESULT_BUSY);
    UNTIL(client, frame, frame.status == STIGMA_STATUS_ENDED);
    OK(stigma_end_reason(client, (char *)room.bytes, ROOM_BYTES, NULL));
    CHECK(strstr((char *)room.bytes, "as you asked"));
    OK(stigma_shutdown());
    printf("C at random: ok, and %zu of %zu calls succeeded\n", results[STIGMA_RESULT_OK], calls);
}
