extends Node2D
## Plays Ember. Give another server's address after two dashes: godot -- http://host:8080

const Blast := preload("blast.gd")
const Hud := preload("hud.gd")

const ZOOM_STEP := 1.25
const PIXELS_PER_METRE_MIN := 0.05
const PIXELS_PER_METRE_MAX := 12.0

@onready var _client: StigmaClient = $Client
@onready var _view: StigmaView = $View
@onready var _hud: Hud = $Overlay/Hud


func _ready() -> void:
	var arguments := OS.get_cmdline_user_args()
	if not arguments.is_empty():
		_client.url = arguments[0]
	_client.noticed.connect(_on_noticed)


func _process(_delta: float) -> void:
	_client.steer(
		Input.get_axis("back", "forward"),
		Input.get_axis("slide_right", "slide_left"),
		Input.get_axis("turn_right", "turn_left")
	)
	_client.set_input({"fire": Input.is_action_pressed("fire")})


func _unhandled_input(event: InputEvent) -> void:
	var ship := _client.get_ship()
	if event.is_action_pressed("fire") and _client.get_status() == StigmaClient.STATUS_ENDED:
		_client.join()
	elif event.is_action_pressed("dock") and ship:
		_client.send("Undock" if ship.components.has("docked") else "Dock")
	elif event.is_action_pressed("zoom_in", true):
		_zoom(ZOOM_STEP)
	elif event.is_action_pressed("zoom_out", true):
		_zoom(1.0 / ZOOM_STEP)


func _zoom(factor: float) -> void:
	_view.pixels_per_metre = clampf(
		_view.pixels_per_metre * factor, PIXELS_PER_METRE_MIN, PIXELS_PER_METRE_MAX
	)


func _on_noticed(notice: Variant) -> void:
	match notice:
		{"Blast": {"body": var id}}:
			var body := _client.get_body(id)
			if body:
				_view.add_child(Blast.new(body, _view))
		{"Kill": {"victim": var victim, "killer": null}}:
			_hud.say("%s was destroyed." % victim)
		{"Kill": {"victim": var victim, "killer": var killer}}:
			_hud.say("%s destroyed %s." % [killer, victim])
		{"Refused": var why}:
			_hud.say(why)
