class_name StigmaShape
extends Node2D
## Draws a body's true shape.
##
## A [StigmaView] makes one for each body that has no scene. To add to the drawing, extend this
## script, and call [code]super()[/code] in [code]_draw[/code].

## What is smaller than this on the screen is drawn as a dot of this radius.
const DOT_RADIUS_PX := 1.5

## The colour inside.
@export var fill := Color("2b3648"):
	set(value):
		fill = value
		queue_redraw()

## The colour of the outline.
@export var stroke := Color("a9bbd6"):
	set(value):
		stroke = value
		queue_redraw()

## The width of the outline.
@export var stroke_width_px := 1.0:
	set(value):
		stroke_width_px = value
		queue_redraw()

## What it draws. The view sets it.
var body: StigmaBody

var _view: StigmaView


func _notification(what: int) -> void:
	# Unlike in _ready, a script that extends this one need not call it.
	if what == NOTIFICATION_READY:
		_view = get_parent() as StigmaView
		if _view and body:
			_view.zoomed.connect(queue_redraw)
			body.reshaped.connect(queue_redraw)


func _draw() -> void:
	if not body:
		return
	var zoom := get_pixels_per_metre()
	if body.radius_m * zoom < DOT_RADIUS_PX:
		draw_circle(Vector2.ZERO, DOT_RADIUS_PX, stroke, true, -1.0, true)
		return
	for part: Dictionary in body.parts:
		var polygon_m: PackedVector2Array = part.polygon_m
		var polygon := Transform2D.IDENTITY.scaled(Vector2(zoom, zoom)) * polygon_m
		# Godot logs an error for a polygon that it cannot fill, as when one is far below a pixel.
		if not Geometry2D.triangulate_polygon(polygon).is_empty():
			draw_colored_polygon(polygon, fill)
		polygon.append(polygon[0])
		draw_polyline(polygon, stroke, stroke_width_px, true)


## That of the view which this node is in.
func get_pixels_per_metre() -> float:
	return _view.pixels_per_metre if _view else 1.0
