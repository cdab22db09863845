//! Every Rust snippet in the manual is a doctest. `.ci/packages` runs the tutorial, and `tests/clients` the page on other
//! clients.

macro_rules! pages {
    ($($name:ident $path:literal)*) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme "README.md"
    crate_readme "retry-runtime/README.md"
    data_layer "docs/data-layer.md"
    durable "docs/durable.md"
    errors "docs/errors.md"
    functions "docs/functions.md"
    jobs "docs/jobs.md"
    middleware "docs/middleware.md"
    migrating "docs/migrating.md"
    policies "docs/policies.md"
    platforms "docs/platforms.md"
    recipes "docs/recipes.md"
    reference "docs/reference.md"
    sharing "docs/sharing.md"
    testing "docs/testing.md"
}
