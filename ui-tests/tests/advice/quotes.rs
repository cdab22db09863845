//! What the comments of the mended programs quote.

/// The programs that need a feature of retry-runtime, which this crate leaves off.
const WITH_FEATURES: &str = "../tests/tests/behaviour/macros/advice.rs";

#[derive(Debug)]
pub(crate) struct Quote {
    #[expect(dead_code, reason = "a failure prints it")]
    place: String,
    pub(crate) message: String,
    pub(crate) advice: Vec<String>,
}

impl Quote {
    /// Whether this is `message`, whole. A `{}` stands for any text up to the next backtick.
    pub(crate) fn is_of(&self, message: &str) -> bool {
        let fits = |(quoted, given): (&str, &str)| match quoted.split_once("{}") {
            Some((before, after)) => given.strip_prefix(before).is_some_and(|rest| rest.ends_with(after)),
            None => quoted == given,
        };
        let (quoted, given) = (self.message.split('`'), message.split('`'));
        quoted.clone().count() == given.clone().count() && quoted.zip(given).all(fits)
    }
}

pub(crate) fn all() -> Vec<Quote> {
    let mut files = crate::files("tests/advice/mended", ".rs");
    files.push((WITH_FEATURES.into(), std::fs::read_to_string(WITH_FEATURES).unwrap()));
    files.iter().flat_map(|(path, text)| of_file(path, text)).collect()
}

fn of_file(path: &str, text: &str) -> Vec<Quote> {
    let mut quotes = Vec::new();
    for line in text.replace("\n//   ", " ").lines().map(str::trim_start) {
        if let Some(message) = line.strip_prefix("// message: ") {
            quotes.push(Quote { place: path.into(), message: message.into(), advice: Vec::new() });
        } else if let Some(advice) = line.strip_prefix("// advice: ") {
            quotes.last_mut().expect("advice follows its message").advice.push(advice.into());
        }
    }
    quotes
}
