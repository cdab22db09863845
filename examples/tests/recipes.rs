//! A recipe that links to an example shows the code that the example runs.

#[test]
fn each_linked_recipe_is_a_part_of_its_example() {
    let mut linked = 0;
    for recipe in include_str!("../../docs/recipes.md").split("\n## ") {
        let Some((_, link)) = recipe.split_once("(../examples/") else { continue };
        let example = std::fs::read_to_string(link.split_once(')').unwrap().0).unwrap();
        let code = recipe.split_once("```rust\n").unwrap().1.split_once("```").unwrap().0;
        let (_imports, code) = code.split_once("\n\n").unwrap();
        assert!(example.contains(code), "{recipe}");
        linked += 1;
    }
    assert!(linked >= 5);
}
