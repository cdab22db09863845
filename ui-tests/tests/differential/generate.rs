//! Makes functions from a receiver or parameters, attributes on those, and things to do with each.

use fastrand::Rng;

/// How a body holds an `Item`.
#[derive(Clone, Copy, PartialEq)]
enum Hold {
    Owned,
    Mutable,
    Shared,
    Unique,
    /// Behind a pointer that can only be read through.
    Counted,
}

use Hold::{Counted, Mutable, Owned, Shared, Unique};

/// A declaration, an argument for it, and how it is held. `$` stands for the name, and `%` for a new `Item`.
type Form = (&'static str, &'static str, Hold);

const RECEIVERS: &[Form] = &[
    ("self", "%", Owned),
    ("mut self", "%", Mutable),
    ("mut self", "%", Mutable),
    ("&self", "&%", Shared),
    ("&mut self", "&mut %", Unique),
    ("self: &mut Self", "&mut %", Unique),
    ("self: Box<Self>", "Box::new(%)", Counted),
    ("self: std::rc::Rc<Self>", "std::rc::Rc::new(%)", Counted),
    ("self: std::pin::Pin<&mut Self>", "std::pin::Pin::new(&mut %)", Counted),
];

/// `~` marks a place for an attribute inside the pattern.
const PARAMETERS: &[Form] = &[
    ("$: Item", "%", Owned),
    ("$: Item", "%", Owned),
    ("$: Item", "%", Owned),
    ("mut $: Item", "%", Mutable),
    ("$: &Item", "&%", Shared),
    ("$: &mut Item", "&mut %", Unique),
    ("mut $: &mut Item", "&mut %", Unique),
    ("ref $: Item", "%", Shared),
    ("ref mut $: Item", "%", Unique),
    ("$ @ Item { .. }: Item", "%", Owned),
    ("($): Item", "%", Owned),
    ("($, _): (Item, Leaf)", "(%, leaf(\"$.rest\"))", Owned),
    ("(_, mut $, ..): (u8, Item, u8, u8)", "(0, %, 0, 0)", Mutable),
    ("($, _): &(Item, u8)", "&(%, 0)", Shared),
    ("($, _): &mut (Item, u8)", "&mut (%, 0)", Unique),
    ("&mut (ref mut $, _): &mut (Item, u8)", "&mut (%, 0)", Unique),
    ("[$]: [Item; 1]", "[%]", Owned),
    ("Wrap($): Wrap<Item>", "Wrap(%)", Owned),
    ("Wrap(Wrap(mut $)): Wrap<Wrap<Item>>", "Wrap(Wrap(%))", Mutable),
    ("(Ok($) | Err($)): Result<Item, Item>", "Ok(%)", Owned),
    ("Named { ~ first: $, .. }: Named", "Named { first: %, other: leaf(\"$.rest\") }", Owned),
    ("Named { ~ first: mut $, .. }: Named", "Named { first: %, other: leaf(\"$.rest\") }", Mutable),
    ("Named { ~ first: ref mut $, .. }: Named", "Named { first: %, other: leaf(\"$.rest\") }", Unique),
    (
        "Named { #[cfg(any())] other: mut $, first: $, .. }: Named",
        "Named { first: %, other: leaf(\"$.rest\") }",
        Owned,
    ),
    ("#[cfg(any())] mut $: Missing, $: Item", "%", Owned),
    ("#[cfg_attr(all(), cfg(any()))] mut $: &mut Missing, $: Item", "%", Owned),
    ("$: Box<Item>", "Box::new(%)", Counted),
    ("$: std::rc::Rc<Item>", "std::rc::Rc::new(%)", Counted),
];

const ATTRIBUTES: &[&str] = &[
    "#[cfg(all())]",
    "#[allow(unused_variables, unused_mut)]",
    "#[cfg_attr(all(), allow(unused))]",
    "#[cfg_attr(any(), deny(unused))]",
    "#[warn(unused_mut)]",
];

const READS: &[&str] = &[
    "",
    "$.show();",
    "say($.kind()); say($.leaf.kind());",
    "say($.id + 1); Leaf::show(&$.leaf);",
    "$.leaf.unwrap_shared(); $.boxed.unwrap_shared();",
    "if let State::Open { id, ref inner } = $.state { say(id); inner.hit(); }",
    "match $.state { State::Open { id, ref inner } if id > 1 => inner.hit(), _ => say(0) }",
    "if let Some(ref spare) = $.spare { spare.show(); }",
    "let peek = || $.leaf.show(); peek();",
    "say(format!(\"{} {id}\", $.id, id = $.id)); assert!(matches!($.spare, Some(_)));",
    "say(stringify!($.leaf)); _ = $.leaf;",
];

/// These read a `Copy` field through a pattern or a closure. They may clone a parameter, and must not refuse `self`.
const PICKS: &[&str] = &[
    "let Item { id, .. } = $; say(id);",
    "let Item { id: unread, .. } = $;",
    "match $ { Item { id: 0, .. } => say(0), Item { mut id, .. } => { id += 1; say(id); } }",
    "match $ { Item { id, .. } if id > 5 => say(0), Item { id, .. } if id.pow(2) == 1 => say(id), _ => {} }",
    "if let Item { id, spare: Some(_), .. } = $ { say(id); }",
    "say(Some(1).map(move |n| n + $.id).is_some());",
    "let text = move || format!(\"{}\", $.id); say(text());",
    "let $ = 3; say($);",
];

const WRITES: &[&str] = &[
    "$.leaf.bump();",
    "$.leaf.expect(\"(\"); $.boxed.expect(\")\");",
    "match $.state { State::Open { id, ref mut inner } => { say(id); inner.bump(); } State::Closed => {} }",
    "if let State::Open { id, ref mut inner } = $.state { say(id); inner.bump(); }",
    "let State::Open { id, ref mut inner } = $.state else { return Ok(0) }; say(id); inner.bump();",
    "let mut change = || $.leaf.bump(); change();",
    "($.id, _) = (5, 6); $.leaf = leaf(\"$.leaf\");",
];

const PART_MOVES: &[&str] = &[
    "eat($.leaf); $.boxed.show();",
    "let taken = $.leaf; taken.hit(); taken.show();",
    "say($.leaf.into_count());",
    "$.leaf.unwrap_owned(1);",
    "$.spare.expect(\"there\").show();",
    "$.spare.unwrap_or_else(|| leaf(\"none\")).show();",
    "for spare in $.spare.into_iter() { spare.show(); }",
    "match $.state { State::Open { inner, .. } => eat(inner), State::Closed => {} }",
    "if let State::Open { ref id, inner } = $.state { say(id); eat(inner); }",
    "let Item { spare, ref boxed, .. } = $; boxed.hit(); eat(spare); $.boxed.show();",
    "match $.spare { Some(ref it) if it.kind().is_empty() => {} Some(it) if !it.kind().is_empty() => eat(it), _ => {} }",
    "eat(vec![$.leaf]);",
    "if $.id == 0 { eat($.leaf); }",
];

/// Marks those of the above that move through a method call, or through a pattern that a clone of the field would
/// not serve. They need a clone of the whole, which a receiver never gets.
const INDIRECT: &[&str] = &[".into_", ".unwrap_", ".expect", "ref "];

/// These only borrow, but are written as some of those are. So a parameter may be cloned for them.
const LOOK_LIKE_MOVES: &[&str] = &[".unwrap_shared", ".expect", "{ id, ref "];

/// A receiver that is moved like this is refused.
const MOVES: &[&str] = &[
    "eat($);",
    "let moved = $; moved.show();",
    "eat(Wrap($).0.leaf);",
    "eat(Item { id: 9, ..$ });",
    "let show = move || $.show(); show();",
    "let show = move || $.leaf.show(); show();",
    "assert!(Some($).is_some());",
    "if $.id == 0 { eat($); }",
];

/// Syntax does not show that these move.
const HIDDEN_MOVES: &[&str] = &["$.close();", "$.leaf.finish();", "assert!(Some($.leaf).is_some());"];

/// One function, and a call of it.
pub(crate) struct Case {
    /// It has `ATTRIBUTE` where the attribute goes.
    pub(crate) code: String,
    pub(crate) is_blocking: bool,
    /// The arguments that are moved or `mut`.
    pub(crate) may_clone: Vec<&'static str>,
    /// The arguments that the function owns, the receiver aside.
    pub(crate) owned: Vec<&'static str>,
    pub(crate) may_be_refused: bool,
    is_send: bool,
}

fn pick<T: Copy>(rng: &mut Rng, list: &[T]) -> T {
    list[rng.usize(..list.len())]
}

impl Case {
    /// Adds an argument, and gives its declaration, its value and the statements that use it.
    fn argument(
        &mut self,
        rng: &mut Rng,
        name: &'static str,
        (declaration, value, hold): Form,
    ) -> [String; 3] {
        let in_force = declaration.rsplit("Missing").next().unwrap().replace("other: mut $", "");
        let (is_receiver, owns) = (name == "self", !in_force.contains('&'));
        let mut statements = pick(rng, READS).to_owned();
        let mut moves = false;
        if matches!(hold, Mutable | Unique) && rng.u8(..4) > 0 {
            statements += pick(rng, WRITES);
        }
        match (hold, rng.u8(..10)) {
            (Owned | Mutable, 0..2) => {
                let code = pick(rng, PICKS);
                statements = match is_receiver {
                    true if code.starts_with("let $") => statements,
                    true => statements + &code.replace("Item", "Self"),
                    // Only a type that is written on the parameter shows that it is no reference.
                    false if declaration.ends_with("$: Item") || code.contains("move") => code.into(),
                    false => statements,
                };
                moves = !is_receiver;
            }
            (Owned | Mutable, 2..5) => {
                let code = pick(rng, PART_MOVES);
                statements += &if is_receiver { code.replace("Item", "Self") } else { code.into() };
                self.may_be_refused |= is_receiver && INDIRECT.iter().any(|way| code.contains(way));
                moves = true;
            }
            // What an `Rc` points to is dropped with the original, which outlives the attempt.
            (Owned | Mutable, 5..7) | (Unique | Counted, 0) if !declaration.contains("Rc<Item>") => {
                statements += pick(rng, if matches!(hold, Owned | Mutable) { MOVES } else { &MOVES[..2] });
                self.may_be_refused |= is_receiver && owns;
                moves = true;
            }
            (Owned | Mutable, 7) => {
                statements += pick(rng, HIDDEN_MOVES);
                self.may_be_refused |= is_receiver || hold == Owned;
            }
            _ if statements.is_empty() => {}
            _ => statements += "$.show();",
        }
        moves |= !is_receiver && LOOK_LIKE_MOVES.iter().any(|way| statements.contains(way));
        // Of two parameters with one name, the macro cannot tell which is in force.
        moves |= declaration.matches('$').count() > 1 && declaration.contains("cfg");
        self.may_clone
            .extend((owns && (moves || !is_receiver && in_force.contains("mut $"))).then_some(name));
        self.owned.extend((owns && !is_receiver).then_some(name));
        self.is_send &= hold != Shared && !declaration.contains("Rc") && !declaration.contains("ref");

        let mut attribute = || if rng.u8(..3) == 0 { pick(rng, ATTRIBUTES) } else { "" };
        let declaration = format!("{} {}", attribute(), declaration.replace('~', attribute()));
        [declaration, value.replace('%', "item(\"$\")"), statements].map(|code| code.replace('$', name))
    }
}

pub(crate) fn case(rng: &mut Rng, index: usize) -> Case {
    let mut case = Case {
        code: String::new(),
        is_blocking: rng.u8(..5) == 0,
        may_clone: Vec::new(),
        owned: Vec::new(),
        may_be_refused: false,
        is_send: true,
    };
    let is_method = rng.bool();
    let mut arguments = Vec::new();
    for (name, forms) in [if is_method { ("self", RECEIVERS) } else { ("a", PARAMETERS) }, ("b", PARAMETERS)]
    {
        let form = pick(rng, forms);
        arguments.push(case.argument(rng, name, form));
    }
    let join = |part: usize, gap| arguments.iter().map(|it| &*it[part]).collect::<Vec<_>>().join(gap);
    let (parameters, values, statements) = (join(0, ", "), join(1, ", "), join(2, " "));
    let (keyword, pause) = if case.is_blocking { ("", "") } else { ("async", "pause(()).await;") };
    let function = format!(
        "ATTRIBUTE {keyword} fn f{index}({parameters}, _: Leaf) -> Result<u32, Failure> \
         {{ let _local = leaf(\"local\"); {pause} {statements} outcome() }}"
    );
    let (function, owner) =
        if is_method { (format!("impl Item {{ {function} }}"), "Item::") } else { (function, "") };
    let call = format!("{owner}f{index}({values}, leaf(\"unnamed\"))");
    let call = match (case.is_blocking, case.is_send) {
        (true, _) => call,
        (false, true) => format!("block_on(send({call}))"),
        (false, false) => format!("block_on({call})"),
    };
    case.code = format!("{function} fn call{index}() -> Result<u32, Failure> {{ {call} }}");
    case
}
