//! Inputs that JSON would not give back.

use std::cell::Cell;
use std::collections::BTreeMap;

use retry_runtime::durable::Store;
use serde::Serialize;
use serde_json::{Value, json};

use crate::durable::{QUICK, leave_pending, record, try_once};

async fn refusal(input: impl Serialize) -> String {
    let store = Store::open("sqlite::memory:").await.unwrap();
    let error = try_once(&store, "a", QUICK, &input).await.unwrap_err();
    assert_eq!(store.list("task").await.unwrap(), []);
    error.to_string()
}

#[derive(Serialize)]
enum Shape {
    Newtype(f64),
    Tuple(u8, f32),
    Struct { inner: Option<Pair> },
}

#[derive(Serialize)]
struct Pair(u8, Vec<f64>);

fn shapes(number: f64) -> impl Iterator<Item = impl Serialize> {
    let shapes = [
        Shape::Newtype(number),
        Shape::Tuple(1, number as f32),
        Shape::Struct { inner: Some(Pair(1, vec![number])) },
    ];
    shapes.into_iter().map(|shape| (BTreeMap::from([(7, shape)]), u128::MAX, 'é', ()))
}

#[tokio::test]
async fn a_number_that_is_not_finite_is_refused_wherever_it_is() {
    for input in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].into_iter().flat_map(shapes) {
        assert!(refusal(input).await.contains("NaN or infinite"));
    }
    let store = Store::open("sqlite::memory:").await.unwrap();
    for (key, input) in ["a", "b", "c"].into_iter().zip(shapes(0.5)) {
        leave_pending(&store, key, QUICK, &input).await;
        assert_eq!(record(&store, key).await.input, serde_json::to_string(&input).ok());
    }
}

#[tokio::test]
async fn the_deepest_input_that_is_accepted_can_be_read() {
    let nested = |depth| {
        (0..depth).fold(
            json!("\\\"[[{"),
            |inner, n| if n % 2 == 0 { json!([inner]) } else { json!({ "]": inner }) },
        )
    };
    assert!(refusal(nested(128)).await.contains("more than 127 levels deep"));
    let store = Store::open("sqlite::memory:").await.unwrap();
    leave_pending(&store, "a", QUICK, nested(127)).await;
    assert_eq!(
        serde_json::from_str::<Value>(&record(&store, "a").await.input.unwrap()).unwrap(),
        nested(127)
    );
}

#[tokio::test]
async fn encoding_stops_at_the_limit() {
    struct Endless<'a>(&'a Cell<usize>);

    impl Serialize for Endless<'_> {
        fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
            to.collect_seq((0..).inspect(|count| self.0.set(*count)).map(|_| "1234567"))
        }
    }

    let count = Cell::new(0);
    assert!(refusal(Endless(&count)).await.contains("the limit is 1 MiB"));
    assert_eq!(count.get(), (1 << 20) / 10);
}

#[tokio::test]
async fn an_option_that_would_come_back_as_none_is_refused() {
    assert!(refusal([Some(None::<u8>)]).await.contains("None"));
    assert!(refusal((1, Some(()))).await.contains("None"));
    let store = Store::open("sqlite::memory:").await.unwrap();
    leave_pending(&store, "a", QUICK, (None::<Option<u8>>, Some(Some(1)), Some([()]))).await;
    assert_eq!(record(&store, "a").await.input.as_deref(), Some("[null,1,[null]]"));
}
