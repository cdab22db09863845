//! The advice of each compile error is applied to a mistaken program, and the result compiles.
//!
//! The programs are in `mended`, so building this test compiles them. The tests here tie them to the snapshots,
//! by these comments:
//!
//! ```text
//! // message: A message in full, where {} stands for a name of the user's.
//! //   It may go on in further lines.
//! // advice: words of that message, which the item below applies
//! ```

mod mended;
mod quotes;
mod snapshots;

#[test]
fn each_message_has_had_its_advice_tried() {
    let quotes = quotes::all();
    let is_tried = |message: &String| quotes.iter().any(|quote| quote.is_of(message));
    let untried: Vec<_> = snapshots::messages().into_iter().filter(|message| !is_tried(message)).collect();
    assert!(untried.is_empty(), "apply the advice of these in `mended`:\n{}", untried.join("\n"));
}

#[test]
fn each_quoted_message_is_still_given() {
    let messages = snapshots::messages();
    let is_given = |quote: &quotes::Quote| messages.iter().any(|message| quote.is_of(message));
    let stale: Vec<_> = quotes::all().into_iter().filter(|quote| !is_given(quote)).collect();
    assert!(stale.is_empty(), "no snapshot has these: {stale:#?}");
}

#[test]
fn each_piece_of_advice_is_from_its_message() {
    for quote in quotes::all() {
        assert!(!quote.advice.is_empty(), "no advice is applied: {quote:#?}");
        for advice in &quote.advice {
            assert!(quote.message.contains(advice), "the message does not say \"{advice}\": {quote:#?}");
        }
    }
}

/// The path and the text of each file in `directory`, at any depth, that has this extension.
fn files(directory: &str, extension: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let name = path.to_str().unwrap();
        if path.is_dir() {
            found.extend(files(name, extension));
        } else if name.ends_with(extension) {
            found.push((name.to_owned(), std::fs::read_to_string(name).unwrap()));
        }
    }
    found
}
