//! Seeded random input never panics a macro, and a function is always emitted.

use fastrand::Rng;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use super::tokens;

const OPTIONS: &str = r#"exponential(30s, factor = 1.5), max_attempts = N, jitter = 10%, deadline = "1h", context = cx,
    on = A<B, C> | E::V(x) | transient(io::Error) | 5..=9, when = |e| e.is::<T>(), on_retry = async move |a, b| { c },
    durable(store = s, key = k, input = &i), name = "n", clone(a), keep(self), level = debug, crate = a::b"#;

const ITEMS: [&str; 4] = [
    "pub async fn f<T>(&mut self, mut a: T, (b, _): (u8, &mut U)) -> Result<impl X, E> { #![a] g(self, b.c); vec![a] }",
    "fn f(self, a: A) -> impl Future<Output = R> { let b = a; Box::pin(async move { m!(x => y(b)); self.z.into() }) }",
    "fn f(self, a: A) -> P { Box::pin(async move { let __self = self; let __ret: R = { a }; __ret }) }",
    "#[transient(crate = a)] enum E<T> { #[transient(forward)] A(T), #[transient] B { #[retry_after] c: D } }",
];

const STRAYS: &str = r#", = | < > :: . ; # ! - _ 'a if self async move fn r#in 0 1e999 9999999999999999999999999 1.5.s "" b'x' é () [] {}"#;

/// Drops, doubles or replaces a token here and there, or hides it in an invisible group.
fn mutate(input: TokenStream, strays: &[TokenTree], odds: u32, rng: &mut Rng) -> TokenStream {
    let mut output = TokenStream::new();
    for mut token in input {
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), mutate(group.stream(), strays, odds, rng)).into();
        }
        match rng.u32(..odds) {
            0 => {}
            1 => output.extend([token.clone(), token]),
            2 => output.extend([strays[rng.usize(..strays.len())].clone()]),
            3 => output.extend([TokenTree::from(Group::new(Delimiter::None, token.into()))]),
            _ => output.extend([token]),
        }
    }
    output
}

#[test]
fn no_input_panics() {
    let mut strays: Vec<_> = tokens(STRAYS).into_iter().collect();
    strays.extend(tokens(&crate::parse::names().join(" ")));
    strays.push(Group::new(Delimiter::None, TokenStream::new()).into());
    let (mut rng, mut expanded) = (Rng::with_seed(1), 0);
    for round in 0..3000 {
        let (odds, item) = ([5, 40, 400][round % 3], tokens(ITEMS[rng.usize(..ITEMS.len())]));
        let options = mutate(tokens(OPTIONS), &strays, odds, &mut rng);
        let is_function = item.to_string().contains("fn f");
        let output = super::attribute(options.clone(), item.clone()).to_string();
        assert_eq!(output.contains("fn f"), is_function, "{options}");
        expanded += usize::from(output.contains("__retry_call"));

        let item = mutate(item, &strays, odds, &mut rng);
        super::attribute(tokens("network"), item.clone());
        crate::derive::transient(item);
    }
    assert!(expanded > 50, "only {expanded} inputs reached the last stage");
}
