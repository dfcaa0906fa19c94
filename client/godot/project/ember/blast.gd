extends Node2D
## A ring that spreads from where a body was destroyed.

const LIFE_S := 0.6
const COLOUR := Color("ffb347")

var _body: StigmaBody
var _view: StigmaView
var _age_s := 0.0


func _init(body: StigmaBody, view: StigmaView) -> void:
	_body = body
	_view = view


func _process(delta: float) -> void:
	_age_s += delta
	position = (_body.position_m + _body.velocity_m_s * _age_s) * _view.pixels_per_metre
	queue_redraw()
	if _age_s >= LIFE_S:
		queue_free()


func _draw() -> void:
	var share := minf(_age_s / LIFE_S, 1.0)
	var radius := _body.radius_m * _view.pixels_per_metre * (1.0 + 2.0 * share)
	draw_circle(Vector2.ZERO, radius, Color(COLOUR, 0.25 * (1.0 - share)))
	draw_arc(Vector2.ZERO, radius, 0.0, TAU, 48, Color(COLOUR, 1.0 - share), 2.0, true)
