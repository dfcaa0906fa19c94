extends "rig.gd"
## Plays the sample project by its keys, and saves a picture to the second argument.


func run() -> void:
	var game: Node = load("res://ember/main.tscn").instantiate()
	root.add_child(game)
	var client: StigmaClient = game.get_node("Client")
	var hud := game.get_node("Overlay/Hud")
	await until(func(): return client.get_ship() and client.get_bodies().size() > 100)
	await until(func(): return hud.get_node("Ship/Hull").value > 0)
	same(client.get_transport(), "quic")
	var station := with_role(client, "station")[0] as StigmaBody

	press("forward", true)
	await until(func(): return station.velocity_m_s.length() > 25)
	press("fire", true)
	var is_ahead := func(shot): return shot.position_m.x > 60 and absf(shot.position_m.y) < 10
	await until(func(): return with_role(client, "shot").any(is_ahead))
	await RenderingServer.frame_post_draw
	var picture := root.get_texture().get_image()
	same(picture.save_png(OS.get_cmdline_user_args()[1]), OK)
	var middle := picture.get_pixelv(picture.get_size() / 2)
	check(middle.g > 0.2 and middle.g > middle.r)

	press("dock", true)
	await until(func(): return "station" in hud.get_node("Banner").text)
	for action in ["zoom_out", "zoom_in"]:
		for step in 30:
			press(action, true)
			await process_frame
