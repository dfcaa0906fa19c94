@tool
extends Node
## As an autoload, it opens the editor's help on the library's classes, and waits for their words.

const WORDS := {
	"StigmaClient": ["One player on a Stigma server", "Moves the ship's helm", "The player is in"],
	"StigmaBody": ["A body that a StigmaClient has in view", "Its nose is along its x axis"],
}


func _ready() -> void:
	var editor := EditorInterface.get_script_editor()
	for topic: String in WORDS:
		while not WORDS[topic].all(is_shown):
			await get_tree().create_timer(0.5).timeout
			editor.goto_help("class_name:" + topic)
	print("Godot, help.gd: ok")
	get_tree().quit()


func is_shown(words: String) -> bool:
	var pages := EditorInterface.get_script_editor().find_children("", "RichTextLabel", true, false)
	return pages.any(func(it): return words in it.get_parsed_text())
