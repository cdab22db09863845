//! The options that make up a policy. The policy crate parses them in the same way as policy text.

use std::time::Duration;

use proc_macro2::{Ident, TokenStream};
use retry_runtime_policy::{Field, Plan, PlanReader, Violation};

use super::argument::{Argument, arguments, split};
use super::value::{is_expression, text};
use crate::errors::{Errors, refuse};
use crate::tokens::reprinted;

/// One field of the policy, as it is written.
pub(crate) struct Setting {
    pub(crate) field: Field,
    pub(crate) key: Ident,
    /// What an error about the value points at.
    pub(crate) blame: TokenStream,
    /// The value, where only the compiler can work it out.
    pub(crate) constant: Option<TokenStream>,
}

#[derive(Default)]
pub(crate) struct Schedule {
    reader: PlanReader,
    pub(crate) settings: Vec<Setting>,
    /// The fields whose option was misspelt or could not be parsed. Checks that depend on them are skipped.
    pub(super) doubtful: Vec<Field>,
    /// This is the schedule of a case, in a call that has a deadline.
    pub(crate) is_under_deadline: bool,
}

impl Schedule {
    /// The policy, with a stand-in wherever a constant is written.
    pub(crate) fn plan(&self) -> Plan {
        self.reader.plan()
    }

    /// The limit that a field breaks.
    pub(crate) fn violation(&self, field: Field) -> Option<Violation> {
        let plan = self.plan();
        Plan { deadline: plan.deadline.or(self.is_under_deadline.then_some(Duration::MAX)), ..plan }
            .violation(field)
    }

    /// The option to blame for a field, which is the preset if that has set it.
    pub(crate) fn origin(&self, field: Field) -> Option<&Setting> {
        self.setting(field).or(self.setting(Field::First))
    }

    /// Whether it is known to have neither a count nor a deadline.
    pub(crate) fn is_endless(&self) -> bool {
        self.plan().is_endless() && !self.is_under_deadline && self.knows(Field::Deadline)
    }

    pub(crate) fn setting(&self, field: Field) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.field == field)
    }

    pub(crate) fn constant(&self, field: Field) -> Option<&TokenStream> {
        self.setting(field)?.constant.as_ref()
    }

    pub(crate) fn has_constants(&self) -> bool {
        self.settings.iter().any(|setting| setting.constant.is_some())
    }

    /// Whether [`plan`](Self::plan) has the value that the author meant.
    pub(crate) fn knows(&self, field: Field) -> bool {
        self.constant(field).is_none() && !self.doubtful.contains(&field)
    }

    /// Gives a case the `foreground` and the deadline of its call.
    pub(super) fn inherit(&mut self, call: &Self) {
        self.is_under_deadline = call.setting(Field::Deadline).is_some() || !call.knows(Field::Deadline);
        if call.plan().foreground {
            // This fails only if the case has `foreground` too, which is reported separately.
            let _ = self.reader.set("foreground", None);
        }
        self.doubtful.extend((!call.knows(Field::Foreground)).then_some(Field::Foreground));
    }

    pub(super) fn read(&mut self, field: Field, mut argument: Argument, errors: &mut Errors) {
        let mut inside = Vec::new();
        if let (Field::First, Some(value)) = (field, &argument.value) {
            let mut parts =
                split(value.clone().into_iter().collect()).into_iter().map(TokenStream::from_iter);
            argument.value = parts.next();
            inside.extend(parts);
        }
        if errors.ok(self.set(field, &argument)).is_none() {
            self.doubtful.push(field);
        }
        for part in inside {
            match arguments(part.clone(), &mut Errors::default()).0.pop() {
                Some(factor) if factor.key == "factor" => self.read(Field::Factor, factor, errors),
                _ => {
                    errors.on(part, "only the first wait and `factor = …` stand inside the parentheses; write other options after them");
                    self.doubtful.push(Field::First);
                }
            }
        }
    }

    fn set(&mut self, field: Field, argument: &Argument) -> syn::Result<()> {
        let stand_in = match field {
            Field::Jitter | Field::Foreground => None,
            Field::MaxAttempts | Field::Factor => Some("3"),
            // The stand-in for a deadline is so long that it makes no other option useless.
            Field::Deadline => Some("100h"),
            _ => Some("30s"),
        };
        let is_word = |value: &TokenStream| {
            let words = ["unlimited", "none", "forever", "infinite", "inf"];
            field == Field::MaxAttempts && words.contains(&&*text(value.clone()))
        };
        let constant =
            argument.value.as_ref().filter(|it| stand_in.is_some() && is_expression(it) && !is_word(it));
        let spelling =
            if constant.is_some() { stand_in.map(String::from) } else { argument.value.clone().map(text) };
        let is_repeat = self.reader.written(field).is_some();
        let read = self.reader.set(&argument.key.to_string(), spelling.as_deref());
        if is_repeat {
            return read.or_else(|message| refuse(&argument.key, message));
        }
        let constant = constant.map(reprinted);
        self.settings.push(Setting {
            field,
            key: argument.key.clone(),
            blame: argument.blame(),
            constant: constant.clone(),
        });
        read.or_else(|message| refuse(argument.blame(), message))?;
        match constant.map(syn::parse2::<syn::Expr>) {
            Some(Err(_)) => refuse(
                argument.blame(),
                format_args!("`{}`: cannot read this; write a value or a constant", argument.key),
            ),
            _ => Ok(()),
        }
    }
}
