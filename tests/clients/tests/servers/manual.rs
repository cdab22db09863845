//! The page shows the code that the other tests run.

#[test]
fn each_snippet_is_a_module_without_its_heading() {
    let page = include_str!("../../../../docs/other-clients.md");
    let snippets = page.split("```rust\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let modules = [
        include_str!("../../src/redis.rs"),
        include_str!("../../src/postgres.rs"),
        include_str!("../../src/ureq.rs"),
        include_str!("../../src/websocket.rs"),
    ];
    assert_eq!(snippets.collect::<Vec<_>>(), modules.map(|module| module.split_once("\n\n").unwrap().1));
}
