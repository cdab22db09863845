//! What must not compile, and what the compiler says. `TRYBUILD=overwrite` makes the snapshots anew.

#[rustversion::attr(not(stable(1.95)), ignore = "the snapshots have the wording of Rust 1.95")]
#[test]
fn each_mistake_is_explained() {
    trybuild::TestCases::new().compile_fail("tests/cases/*/*.rs");
}
