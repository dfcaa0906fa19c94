class_name StigmaView
extends Node2D
## Keeps a node for each body that a [StigmaClient] has in view.
##
## This node's own origin is the client's floating origin, which at first is the player's ship. So a
## [Camera2D] that stays here follows the ship, and nothing jitters however far out it flies.
## [br][br]
## A body's node comes from [member scenes] or [member default_scene], and with neither it is a
## [StigmaShape]. Its root must be a [Node2D], with the nose along x. If it has a property
## [code]body[/code], that is set to the [StigmaBody] before the node enters the tree.

## [member pixels_per_metre] has changed.
signal zoomed

## The client whose bodies are shown. If there is none, it is this node's parent.
@export var client: StigmaClient:
	set(value):
		if is_inside_tree():
			_detach()
		client = value
		if is_inside_tree():
			_attach()

## How far apart bodies are drawn. A [StigmaShape] is sized by it too.
@export_range(0.001, 100.0, 0.001, "or_greater", "exp") var pixels_per_metre := 4.0:
	set(value):
		pixels_per_metre = value
		_place_all()
		zoomed.emit()

## The component whose value chooses among [member scenes], such as [code]role[/code].
@export var scene_component := ""

## A [PackedScene] for each value of that component. For an enum's variant the key is its name.
@export var scenes := {}

## The scene for every other body.
@export var default_scene: PackedScene

var _client: StigmaClient
## The node of each [StigmaBody].
var _nodes := {}
## The scene that each was made from.
var _sources := {}


# A script that extends this one may have a _process of its own, and this still runs.
func _notification(what: int) -> void:
	match what:
		NOTIFICATION_ENTER_TREE:
			set_process_internal(true)
			_attach.call_deferred()
		NOTIFICATION_EXIT_TREE:
			_detach()
		# A client that is freed cannot say that its bodies have left.
		NOTIFICATION_INTERNAL_PROCESS:
			if not _nodes.is_empty() and not is_instance_valid(_client):
				_detach()


## The node of a body in view, or null.
func get_node_of(body: StigmaBody) -> Node2D:
	var node: Variant = _nodes.get(body)
	return node if is_instance_valid(node) else null


## The scene for a body, or null for a [StigmaShape]. Override it to choose in another way.
func choose_scene(body: StigmaBody) -> PackedScene:
	var value: Variant = body.components.get(scene_component)
	if value is Dictionary and not scenes.has(value):
		var fields: Dictionary = value
		value = fields.keys().front() if fields.size() == 1 else null
	return scenes.get(value, default_scene)


func _attach() -> void:
	if _client or not is_inside_tree():
		return
	_client = client if client else get_parent() as StigmaClient
	if not _client:
		push_error("Stigma: give %s a client, or make it the child of one" % get_path())
		return
	_client.body_entered.connect(_add)
	_client.body_left.connect(_remove)
	_client.component_changed.connect(_on_component_changed)
	_client.updated.connect(_place_all)
	for body: StigmaBody in _client.get_bodies():
		_add(body)


func _detach() -> void:
	if is_instance_valid(_client):
		_client.body_entered.disconnect(_add)
		_client.body_left.disconnect(_remove)
		_client.component_changed.disconnect(_on_component_changed)
		_client.updated.disconnect(_place_all)
	_client = null
	for body: StigmaBody in _nodes.keys():
		_remove(body)


func _add(body: StigmaBody) -> void:
	_remove(body)
	var scene := choose_scene(body)
	var made: Node = scene.instantiate() if scene else StigmaShape.new()
	var node := made as Node2D
	if not node:
		push_error("Stigma: the root of %s must be a Node2D" % scene.resource_path)
		made.free()
		return
	node.set(&"body", body)
	# It is moved on every frame, and not by Godot's physics.
	node.physics_interpolation_mode = Node.PHYSICS_INTERPOLATION_MODE_OFF
	_place(node, body)
	_nodes[body] = node
	_sources[body] = scene
	add_child(node)


func _remove(body: StigmaBody) -> void:
	var node := get_node_of(body)
	if node:
		node.queue_free()
	_nodes.erase(body)
	_sources.erase(body)


func _on_component_changed(body: StigmaBody, _component: String, _value: Variant) -> void:
	if _sources.has(body) and _sources[body] != choose_scene(body):
		_add(body)


func _place_all() -> void:
	for body: StigmaBody in _nodes:
		var node := get_node_of(body)
		if node:
			_place(node, body)


func _place(node: Node2D, body: StigmaBody) -> void:
	node.position = body.position_m * pixels_per_metre
	node.rotation = body.rotation
