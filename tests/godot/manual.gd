extends "rig.gd"
## The scene and the script of docs/godot.md, in a project that has nothing else but the add-on.


func run() -> void:
	var client: StigmaClient = load("res://main.gd").new()
	client.url = url
	var view := StigmaView.new()
	client.add_child(view)
	client.add_child(Camera2D.new())
	root.add_child(client)
	var notices := []
	client.noticed.connect(func(notice): notices.append(notice))
	await until(func(): return view.get_child_count() > 10)
	var station: StigmaBody = with_role(client, "station")[0]
	press("ui_up", true)
	await until(func(): return station.velocity_m_s.length() > 40)
	press("ui_down", true)
	press("ui_cancel", true)
	await until(func(): return notices.any(func(it): return "Refused" in it))
