//! The recipes that no example has, and a check that the manual shows the code that runs.

#[rustfmt::skip]
mod api_client;
#[rustfmt::skip]
mod outbox;
#[rustfmt::skip]
mod payment;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use axum::http::HeaderMap;

/// A server that takes any request, and the idempotency keys that it has seen.
async fn receiver() -> std::io::Result<(String, Arc<Mutex<HashSet<Vec<u8>>>>)> {
    let keys = Arc::<Mutex<HashSet<_>>>::default();
    let seen = Arc::clone(&keys);
    let note = async move |headers: HeaderMap| {
        _ = seen.lock().unwrap().insert(headers["Idempotency-Key"].as_bytes().to_vec())
    };
    Ok((retry_examples::serve(axum::Router::new().fallback(note)).await?, keys))
}

#[test]
fn each_recipe_is_a_part_of_a_program_that_runs() {
    let modules =
        [include_str!("api_client.rs"), include_str!("outbox.rs"), include_str!("payment.rs")].concat();
    let mut unrun = Vec::new();
    for recipe in include_str!("../../../docs/recipes.md").split("\n## ").skip(1) {
        let example = recipe.split_once("(../examples/").map(|(_, link)| link.split_once(')').unwrap().0);
        let source = example.map_or(modules.clone(), |path| std::fs::read_to_string(path).unwrap());
        let code = recipe.split_once("```rust\n").unwrap().1.split_once("```").unwrap().0;
        let (_imports, code) = code.split_once("\n\n").unwrap();
        unrun.extend(recipe.lines().next().filter(|_| !source.contains(code)));
    }
    // That one has `idempotent = false`, so a rehearsal has nothing to cut. The tests of SQL errors have its like.
    assert_eq!(unrun, ["A database transaction"]);
}
