extends Control
## The far stars, which never move.

const COUNT := 420


func _draw() -> void:
	var random := RandomNumberGenerator.new()
	random.seed = 1
	for _star: int in COUNT:
		var place := Vector2(random.randf(), random.randf()) * size
		var brightness := pow(random.randf(), 3.0)
		var colour := Color(0.8, 0.87, 1.0, 0.15 + 0.55 * brightness)
		draw_circle(place, 0.4 + 0.6 * brightness, colour, true, -1.0, true)
