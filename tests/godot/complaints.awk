# Fails if Godot's log has an error or a warning that no line `expect: WORDS` has foretold, or lacks one that has been.
/^expect: / { expected[foretold++] = substr($0, 9); next }
# Xvfb has no vertical sync.
/Could not set V-Sync mode/ { next }
/(ERROR|WARNING): / {
    if (met < foretold && index($0, expected[met + 0])) met++
    else is_bad = 1
}
END { exit is_bad || met < foretold }
