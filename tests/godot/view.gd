extends "rig.gd"
## A view keeps one node for each body, of the right scene and in the right place.


## A game's own callbacks do not take the place of the view's.
class OwnView:
	extends StigmaView

	func _enter_tree() -> void:
		pass

	func _process(_delta: float) -> void:
		pass


func run() -> void:
	var client := await join()
	var view := OwnView.new()
	view.scene_component = "class"
	view.scenes = {"so so": packed(Sprite2D.new())}
	client.add_child(view)
	await until(func(): return view.get_child_count() == 6)
	var ship := client.get_ship()
	var beacon := client.get_body(1)
	check(view.get_node_of(ship) is Sprite2D)
	same((view.get_node_of(beacon) as StigmaShape).body, beacon)

	client.steer(0, 0, 1)
	await until(func(): return view.get_node_of(ship).rotation < -0.3)
	client.follow_point(beacon.x_mm - 1500, beacon.y_mm - 250)
	view.pixels_per_metre = 8.0
	await client.updated
	same(view.get_node_of(beacon).position, Vector2(12, -2))
	client.follow_ship()

	# It takes the component that chose the scene.
	client.send("Refit")
	await until(
		func(): return view.get_node_of(ship) is StigmaShape and view.get_child_count() == 6
	)
	client.send("Scuttle")
	await until(func(): return view.get_child_count() == 5)
	check(view.get_node_of(ship) == null)

	client.remove_child(view)
	view.client = client
	root.add_child(view)
	await until(func(): return view.get_node_of(beacon) and view.get_child_count() == 5)
	client.queue_free()
	await until(func(): return view.get_child_count() == 0)


func packed(node: Node) -> PackedScene:
	var scene := PackedScene.new()
	scene.pack(node)
	node.free()
	return scene
