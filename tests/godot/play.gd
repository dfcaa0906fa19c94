extends "rig.gd"
## Whole stays on a real server of the test game.

enum { BEACON = 1, PLANET, MOON, TUG, BARGE }

## The value that the test game spells out in Rust.
var sample := {
	"small": [255, -128, 251, -300, 70000, -2147483648],
	"wide": [-1, 1 << 63, "340282366920938463463374607431768211454", "-18446744073709551617"],
	"floats": [0.5, PackedByteArray([156, 117, 0, 136, 60, 228, 55, 254]).decode_double(0)],
	"letter": "🚀",
	"text": "héllo",
	"bytes": PackedByteArray([1, 255]),
	"nothing": null,
	"id": 7,
	"place": [1.5, -2.0],
	"maybe": [null, "x"],
	"nine": [1, 2, 3, 4, 5, 6, 7, 8, 9],
	"eight": [1, true, 3, 4, 5, 6, 7, "8"],
	"one": [1],
	"stock": {"ore": 3},
	"grid": {[-1, 2]: "so so"},
	"names":
	{
		"class": 1,
		"names": 2,
		"to_string": 3,
		"hit_points": 4,
		"hit-points": 5,
		"": 6,
		"3d": 7,
		"größe 🚀": 8,
		'"*/\\\n${x}': 9,
		"__proto__": 10
	},
	"tree": {"Tree": ["Kind", {"Pair": [{"new": {"in": "null"}}, 2]}]},
	"chain": {"next": {"next": null}},
	"void": null,
	"clashes": [{}, [1, 2], {"system": true}, {"value": 3}],
}


func run() -> void:
	for transport in [[1, "quic"], [2, "websocket"]]:
		var client := make_client({"player_name": "Céa", "wanted_transport": transport[0]})
		await client.joined
		check(client.get_ship() != null)
		await until(func(): return client.get_bodies().size() == 6)
		same(client.get_status(), StigmaClient.STATUS_PLAYING)
		same(client.get_transport(), transport[1])
		await see(client)
		await fly(client)
		await talk(client)
		await resume(client)
		await leave(await take_over(client))


func see(client: StigmaClient) -> void:
	var beacon := client.get_body(BEACON)
	same([beacon.name, beacon.x_mm, beacon.y_mm], ["Beacon", 9_000_000_000_000_000_000, 300_000])
	check(absf(beacon.position_m.y - (client.get_ship().y_mm - 300_000) / 1000.0) < 0.001)
	same(beacon.parts[0].polygon_m[0], Vector2(4, -2))
	same([client.get_ship().name, client.get_ship().is_ship, beacon.is_ship], ["Céa", true, false])
	var rod := client.get_joints()[0]
	same([rod.kind, rod.from + rod.to, rod.length_m], ["rod", TUG + BARGE, 30.0])
	var orbit := client.get_orbit(MOON)
	same(orbit.primary, PLANET)
	var path_m := client.get_path_ahead_m(MOON, orbit.period_s / 2.0)
	check(path_m[-1].distance_to(client.get_body(PLANET).position_m + Vector2(0, 200)) < 40.0)
	client.follow_point(8_999_999_999_999_999_999, 300_000)
	# This may be within a signal of a frame that has been placed already.
	await process_frame
	await client.updated
	same(beacon.position_m, Vector2(0.001, 0))
	client.follow_ship()


func fly(client: StigmaClient) -> void:
	client.steer(1, 0, 0)
	while (await ask(client, "Report")).Moving.forward_m_s < 5:
		pass
	client.steer(0, 0, 1)
	# Anticlockwise is positive to the server, and negative to Godot.
	await until(func(): return client.get_ship().spin_rad_s < -1)
	while (await ask(client, "Report")).Moving.spin_rad_s < 1:
		pass
	client.steer(0, 0, 0)
	check(client.get_body(BEACON).velocity_m_s.x < -4.9)


func talk(client: StigmaClient) -> void:
	var ship := client.get_ship()
	var seal := PackedByteArray([42])
	same(ship.components, {"hull": {"points": 100}, "class": "so so", "components": seal})
	same(client.get_node_state(), {"2-roll": ["Céa"]})
	var changes := []
	ship.component_changed.connect(func(component, value): changes.append([component, value]))
	client.player_state_changed.connect(func(component, value): changes.append([component, value]))
	same(await ask(client, {"Hit": 30}), {"Hull": 70})
	await until(func(): return ["hull", {"points": 70}] in changes)
	same([client.set_input({"fire": true}), client.set_input({fire = false})], [OK, OK])
	await until(func(): return ["taps", 1] in changes)

	var compared := {"Compared": {"is_same": true, "sample": sample}}
	same(await ask(client, {"Compare": sample}), compared)
	var alike := sample.duplicate()
	alike.merge({"place": Vector2(1.5, -2), "one": PackedInt32Array([1]), "id": 7.0}, true)
	same(await ask(client, {&"Compare": alike}), compared)

	client.send("Refit")
	await ship.reshaped
	same(ship.parts[0].polygon_m.size(), 4)
	await until(func(): return ["class", null] in changes)
	check(not ship.components.has("class"))


func resume(client: StigmaClient) -> void:
	var ship_id := client.get_ship().id
	var resumes := []
	client.resumed.connect(func(has_kept_seat): resumes.append(has_kept_seat))
	client.reconnect()
	same(await ask(client, {"Hit": 5}), {"Hull": 65})
	same(await ask(client, {"Hit": 5}), {"Hull": 60})
	same([resumes, client.get_ship().id], [[true], ship_id])


## A second client with the first one's key takes its seat.
func take_over(first: StigmaClient) -> StigmaClient:
	var heard := []
	first.ended.connect(func(_reason): heard.append("ended"))
	var second := make_client({"resume_key": first.get_key()})
	second.doubted.connect(func(kind, _value): heard.append(kind))
	await until(
		func(): return "ended" in heard and "seat_taken_over" in heard and second.get_ship()
	)
	same(second.get_ship().id, first.get_ship().id)
	same([first.get_status(), first.send("Report")], [StigmaClient.STATUS_ENDED, ERR_UNAVAILABLE])
	first.queue_free()
	return second


## A spectator sees that freeing a client says goodbye, well before the server would give up.
func leave(client: StigmaClient) -> void:
	var ship := client.get_ship()
	same(await ask(client, "Scuttle"), {"Scuttled": ship.id})
	await until(func(): return not ship.is_in_view)
	check(client.get_ship() == null)

	var watcher := make_client({"is_spectating": true})
	same(watcher.set_views([{"body": BEACON, "range_m": 2000}]), OK)
	await until(func(): return watcher.get_bodies().size() == 5 and watcher.get_node_state())
	check(watcher.get_ship() == null)
	same(watcher.get_node_state(), {"2-roll": ["Céa"]})
	var left_ms := Time.get_ticks_msec()
	client.queue_free()
	await until(func(): return watcher.get_node_state()["2-roll"].is_empty())
	check(Time.get_ticks_msec() - left_ms < 5000)
	watcher.queue_free()
