extends "rig.gd"
## Mistakes get errors and do no harm, and a silent server stalls no frame.


func run() -> void:
	await fails_to_join({"url": "ftp://127.0.0.1"}, "not a server's address")
	await fails_to_join({"game": "chess"}, "chess")
	await fails_to_join({"player_name": "two\nlines"}, "control characters")
	await fails_to_join({"resume_key": PackedByteArray([1])}, "16 bytes")
	await fails_to_join({"resume_for_s": -1.0}, "zero or more")
	await silent_server()

	var client := await join()
	var ring := []
	ring.append(ring)
	var long := range(65_536)
	for case in [
		["Fly", "one of Hit, Compare"],
		[{"Hit": -1}, "the value.Hit must be a whole number that fits u32"],
		[{"Hit": NAN}, "whole number"],
		[root, "cannot be sent"],
		[ring, "holds itself"],
		[long, "too many items"],
		[PackedInt32Array(long), "too many items"],
		[long.slice(1), "one of Hit, Compare"],
	]:
		expect_error(case[1])
		same(client.send(case[0]), ERR_INVALID_PARAMETER)
	ring.clear()
	for case in [
		[[{"range": 1}], "`range_m`"], [[7], "`range_m`"], [[{"range_m": 0}], "above zero"]
	]:
		expect_error(case[1])
		same(client.set_views(case[0]), ERR_INVALID_PARAMETER)
	client.steer(NAN, INF, 0)
	for duration_s in [NAN, -1.0, INF]:
		check(client.get_path_ahead_m(3, duration_s).size() <= 16385)
	check(client.get_body(-1) == null and client.get_orbit(0).is_empty())
	same(await ask(client, {"Hit": 1}), {"Hull": 99})

	# A handler may leave and join again.
	var bodies := client.get_bodies()
	client.noticed.connect(func(_notice): client.leave(), CONNECT_ONE_SHOT)
	client.send("Report")
	await until(func(): return client.get_status() == StigmaClient.STATUS_IDLE)
	check(client.get_bodies().is_empty() and bodies.all(func(it): return not it.is_in_view))
	client.join()
	await client.joined

	expect_error("as you asked")
	client.send("Dismiss")
	await until(func(): return client.get_status() == StigmaClient.STATUS_ENDED)


func fails_to_join(properties: Dictionary, words: String) -> void:
	var client := make_client(properties)
	var reason: String = await client.ended
	check(words in reason and client.send("Report") == ERR_UNAVAILABLE)
	client.queue_free()


## The listener is this test's own, and never answers. To wait for it would take 5 s.
func silent_server() -> void:
	var listener := TCPServer.new()
	same(listener.listen(0, "127.0.0.1"), OK)
	var start_ms := Time.get_ticks_msec()
	var client := make_client({"url": "http://127.0.0.1:%d" % listener.get_local_port()})
	await until(listener.is_connection_available)
	await client.updated
	same(
		[client.get_status(), client.send("Report")], [StigmaClient.STATUS_JOINING, ERR_UNAVAILABLE]
	)
	client.leave()
	check(Time.get_ticks_msec() - start_ms < 4000)
	client.queue_free()
