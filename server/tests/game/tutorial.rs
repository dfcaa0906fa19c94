//! The tutorial shows the examples' own code, which the other tests compile and run.

const PAGE: &str = include_str!("../../../docs/making-a-game.md");
const FILES: [&str; 3] = [
    include_str!("../../examples/drift.rs"),
    include_str!("../../examples/gems/main.rs"),
    include_str!("../../examples/gems/gems.toml"),
];

fn lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with("//!")).collect()
}

#[test]
fn its_blocks_in_order_are_the_whole_of_both_examples() {
    let blocks = |language: &str| -> String {
        PAGE.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)).collect()
    };
    assert_eq!(lines(&blocks("rust")), lines(&FILES[..2].concat()));
    assert_eq!(lines(&blocks("toml")), lines(FILES[2]));
}
