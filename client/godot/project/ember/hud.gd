extends Control
## The hull, the score, the leaders, the connection, and the newest notice.

const NOTICE_S := 4.0

@export var client: StigmaClient

var _end_reason := ""
var _notice := ""
var _notice_left_s := 0.0

@onready var _hull: ProgressBar = $Ship/Hull
@onready var _score: Label = $Ship/Score
@onready var _leaders: Label = $Leaders
@onready var _link: Label = $Link
@onready var _banner: Label = $Banner


func _ready() -> void:
	client.player_state_changed.connect(_on_state_changed)
	client.node_state_changed.connect(_on_state_changed)
	client.ended.connect(func(reason: String) -> void: _end_reason = reason)


func _process(delta: float) -> void:
	_notice_left_s -= delta
	var ship := client.get_ship()
	var health: Dictionary = ship.components.get("health", {}) if ship else {}
	_hull.max_value = health.get("max", 1)
	_hull.value = health.get("points", 0)
	_banner.text = _banner_text(ship)
	_link.visible = client.get_status() == StigmaClient.STATUS_PLAYING
	var transport := "QUIC" if client.get_transport() == "quic" else "WebSocket"
	_link.text = "%s  %d ms" % [transport, ceili(client.get_round_trip_s() * 1000.0)]


## Shows a line for a few seconds.
func say(text: String) -> void:
	_notice = text
	_notice_left_s = NOTICE_S


func _banner_text(ship: StigmaBody) -> String:
	match client.get_status():
		StigmaClient.STATUS_JOINING:
			return "Joining %s" % client.url
		StigmaClient.STATUS_RESUMING:
			return "Reconnecting"
		StigmaClient.STATUS_ENDED:
			return "Not connected: %s\nPress Space to try again." % _end_reason
	if _notice_left_s > 0.0:
		return _notice
	if not ship:
		return "A new ship is on its way."
	return "Docked. Press F to leave." if ship.components.has("docked") else ""


func _on_state_changed(component: String, value: Variant) -> void:
	if component == "score" and value != null:
		_score.text = "Points {points}    Kills {kills}    Deaths {deaths}".format(value)
	elif component == "leaders" and value != null:
		var lines := PackedStringArray(["Leaders"])
		for leader: Array in value:
			lines.append("%s    %d" % leader)
		_leaders.text = "\n".join(lines)
