# Prints each top-level type that derives `Deserialize` on one line, less its comments and visibility.
# The encoding has no names, so the order of these fields and variants is the format.
/^#\[derive\(.*Deserialize/ { is_inside = 1; text = ""; next }
!is_inside || /^ *\/\// || /^ *#\[/ && !/serde/ { next }
{ line = $0; gsub(/pub(\([a-z :]+\))? /, "", line); text = text " " line }
/^}/ || /^[a-z].*;$/ { gsub(/ +/, " ", text); print substr(text, 2); is_inside = 0 }
