extends StigmaShape
## A body in the colour of its role. The player's ship has a flame.

const COLOURS := {
	"ship": Color("7cc4ff"),
	"drone": Color("ff6b6b"),
	"shot": Color("ffe08a"),
	"rock": Color("b39b82"),
	"ice": Color("a8e4f0"),
	"station": Color("d5deea"),
	"planet": Color("f08a4b"),
	"moon": Color("a9a5b8"),
	"star": Color("fff2b8"),
	"cargo": Color("e3c15b"),
}
const OWN_COLOUR := Color("7dffb0")
const FLAME_COLOUR := Color("ffb347")
const SKY_COLOUR := Color("06080e")


func _ready() -> void:
	set_process(body.is_ship)
	stroke = OWN_COLOUR if body.is_ship else COLOURS.get(body.components.get("role"), stroke)
	fill = SKY_COLOUR.lerp(stroke, 0.3)


func _process(_delta: float) -> void:
	queue_redraw()


func _draw() -> void:
	var radius := body.radius_m * get_pixels_per_metre()
	if body.is_ship and Input.is_action_pressed("forward") and not body.components.has("docked"):
		var tip := Vector2(-radius * randf_range(1.5, 1.9), 0.0)
		var root := Vector2(-0.3, 0.3) * radius
		var colours := [FLAME_COLOUR, Color(FLAME_COLOUR, 0.0), FLAME_COLOUR]
		draw_primitive([root, tip, root * Vector2(1.0, -1.0)], colours, [])
	if body.gravity_m3_s2 > 0.0:
		for ring: int in 12:
			draw_circle(Vector2.ZERO, radius * (1.0 + 0.008 * ring), Color(stroke, 0.02))
	super()
