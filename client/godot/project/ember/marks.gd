extends Node2D
## What is drawn about the bodies: the ship's path, joints, names, and pointers to far places.

const PATH_COLOUR := Color(0.49, 1.0, 0.69, 0.28)
const JOINT_COLOUR := Color("8593a8")
const TEXT_COLOUR := Color("a9bbd6")
const HEALTH_COLOUR := Color("ff6b6b")
const FONT_SIZE := 13
const PATH_S := 60.0
const LANDMARKS: Array[String] = ["station", "planet", "moon"]
## No pointer leads farther than this.
const LANDMARK_RANGE_M := 20_000.0
## Keeps the pointers clear of the text at the screen's edges.
const POINTER_MARGIN_PX := Vector2(110.0, 90.0)

@export var client: StigmaClient
@export var view: StigmaView


func _ready() -> void:
	client.updated.connect(queue_redraw)


func _draw() -> void:
	var zoom := view.pixels_per_metre
	var ship := client.get_ship()
	if ship and not ship.components.has("docked"):
		var path := client.get_path_ahead_m(ship.id, PATH_S)
		if path.size() > 1:
			draw_polyline(
				Transform2D.IDENTITY.scaled(Vector2(zoom, zoom)) * path, PATH_COLOUR, 1.0, true
			)
	for joint: Dictionary in client.get_joints():
		draw_line(joint.from_m * zoom, joint.to_m * zoom, JOINT_COLOUR, 1.0, true)
	var half_screen := get_viewport_rect().size / 2.0
	for body: StigmaBody in client.get_bodies():
		if _name_of(body).is_empty() or body.is_ship:
			continue
		var place := body.position_m * zoom
		if Rect2(-half_screen, 2.0 * half_screen).has_point(place):
			_draw_name(body, place + Vector2(0.0, body.radius_m * zoom + 18.0))
		elif (
			body.components.get("role") in LANDMARKS and body.position_m.length() < LANDMARK_RANGE_M
		):
			_draw_pointer(body, half_screen - POINTER_MARGIN_PX)


## A pilot who has been renamed has a callsign, since a body's own name cannot change.
func _name_of(body: StigmaBody) -> String:
	return body.components.get("callsign", body.name)


func _draw_name(body: StigmaBody, place: Vector2) -> void:
	_draw_text(_name_of(body), place)
	var health: Dictionary = body.components.get("health", {})
	if health and health.points < health.max:
		var left := place + Vector2(-16.0, 6.0)
		draw_line(left, left + Vector2(32.0, 0.0), Color(HEALTH_COLOUR, 0.25), 2.0)
		draw_line(left, left + Vector2(32.0 * health.points / health.max, 0.0), HEALTH_COLOUR, 2.0)


func _draw_pointer(body: StigmaBody, reach: Vector2) -> void:
	var way := body.position_m.normalized()
	var tip := way / maxf(absf(way.x) / reach.x, absf(way.y) / reach.y)
	var arrow := [tip - way.rotated(0.5) * 9.0, tip, tip - way.rotated(-0.5) * 9.0]
	draw_polyline(arrow, TEXT_COLOUR, 1.0, true)
	var distance_km := (body.position_m.length() - body.radius_m) / 1000.0
	var place := tip + Vector2(0.0, -14.0 if way.y > 0.0 else 24.0)
	_draw_text("%s  %.1f km" % [body.name, distance_km], place)


func _draw_text(text: String, middle: Vector2) -> void:
	var font := ThemeDB.fallback_font
	var width := font.get_string_size(text, HORIZONTAL_ALIGNMENT_LEFT, -1.0, FONT_SIZE).x
	var start := middle - Vector2(width / 2.0, 0.0)
	draw_string(font, start, text, HORIZONTAL_ALIGNMENT_LEFT, -1.0, FONT_SIZE, TEXT_COLOUR)
