//! Shows the manual in rustdoc.
//!
//! The pages link to each other as files, which works in the repository. In rustdoc each page is a module, so
//! its links have to be rewritten. This runs only while the docs of `retry-runtime` are built.

use std::path::Path;
use std::{env, fs, io};

use proc_macro2::TokenStream;
use quote::quote;

/// Returns a string literal with the page that the module `name` shows.
pub(crate) fn page(name: &str) -> TokenStream {
    let folder = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join("manual");
    let read = |file: &str| fs::read_to_string(folder.join(file));
    match read(&format!("{}.md", name.replace('_', "-"))).and_then(|page| for_rustdoc(&page, read)) {
        Ok(page) => quote!(#page),
        Err(error) => {
            let message = format!("cannot read the page `{name}` of the manual: {error}");
            quote!(compile_error!(#message))
        }
    }
}

/// Makes the title of `page` a summary, and rewrites its links. `read` gives the text of a picture.
fn for_rustdoc(page: &str, read: impl Fn(&str) -> io::Result<String>) -> io::Result<String> {
    let (mut shown, mut rest) = (String::new(), page.trim_start_matches("# "));
    while let Some((before, label, target, after)) = first_link(rest) {
        let (file, anchor) = target.split_at(target.find('#').unwrap_or(target.len()));
        shown += &if let Some(before) = before.strip_suffix('!') {
            // docs.rs serves no files beside the pages, so the picture's SVG goes into the page.
            format!(
                "{before}<div role=\"img\" aria-label=\"{label}\">{}</div>",
                read(file)?.replace('\n', " ")
            )
        } else if let Some(path) = file.strip_prefix("../") {
            format!("{before}{label} (`{path}` in the repository)")
        } else if let Some(page) = file.strip_suffix(".md") {
            format!("{before}[{label}](crate::manual::{}{anchor})", page.replace('-', "_"))
        } else {
            format!("{before}[{label}]({target})")
        };
        rest = after;
    }
    Ok(shown + rest)
}

/// Splits `text` at its first link, into what comes before, the label, the target and what comes after.
fn first_link(text: &str) -> Option<(&str, &str, &str, &str)> {
    let (head, tail) = text.split_once("](")?;
    let ((before, label), (target, after)) = (head.rsplit_once('[')?, tail.split_once(')')?);
    Some((before, label, target, after))
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_kind_of_link_is_rewritten() {
        let page = "# Title\n\n[a](data-layer.md#x), [b](#y), [c](../examples/c.rs) and ![d](d.svg) end";
        let expected = "Title\n\n[a](crate::manual::data_layer#x), [b](#y), c (`examples/c.rs` in the repository) and \
                        <div role=\"img\" aria-label=\"d\"><svg> </svg></div> end";
        assert_eq!(super::for_rustdoc(page, |_| Ok("<svg>\n</svg>".into())).unwrap(), expected);
    }
}
