extends SceneTree
## Checks, and waiting by frames. A test extends this with `run`, and is given a server's address.

var url: String = OS.get_cmdline_user_args()[0]


func _initialize() -> void:
	Engine.max_fps = 120
	await process_frame
	await run()
	print("Godot, %s: ok" % get_script().resource_path.get_file())
	quit()


func run() -> void:
	await process_frame


func check(holds: bool) -> void:
	if not holds:
		push_error("not so")
		quit(1)


func same(found, expected) -> void:
	if typeof(found) != typeof(expected) or found != expected:
		push_error("found %s, and not %s" % [var_to_str(found), var_to_str(expected)])
		quit(1)


## The next error in the log is to have these words.
func expect_error(words: String) -> void:
	printerr("expect: ", words)


func until(holds: Callable) -> void:
	var deadline_ms := Time.get_ticks_msec() + 60_000
	while not holds.call():
		check(Time.get_ticks_msec() < deadline_ms)
		await process_frame


func make_client(properties := {}) -> StigmaClient:
	var client := StigmaClient.new()
	client.url = url
	for property in properties:
		client.set(property, properties[property])
	root.add_child(client)
	return client


## A client of the test game, with all its bodies in view.
func join(properties := {}) -> StigmaClient:
	var client := make_client(properties)
	await until(func(): return client.get_bodies().size() == 6)
	return client


func ask(client: StigmaClient, order):
	same(client.send(order), OK)
	return await client.noticed


func press(action: String, is_down: bool) -> void:
	var event := InputEventAction.new()
	event.action = action
	event.pressed = is_down
	Input.parse_input_event(event)


func with_role(client: StigmaClient, role: String) -> Array:
	return client.get_bodies().filter(func(it): return it.components.get("role") == role)
