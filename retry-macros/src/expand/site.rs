//! The policy and the other fixed facts of a function, as a value for the runtime.

use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use retry_runtime_policy::{Field, Jitter, Plan};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{GenericParam, Signature};

use crate::locate::UserCode;
use crate::parse::{Case, Key, RetryOptions, Schedule, TimeValue};
use crate::requests;
use crate::tokens::{flatten, starts_with_colons, words};

pub(super) struct SiteCode {
    pub(super) definition: TokenStream,
    /// An expression of type `&CallSite`.
    pub(super) reference: TokenStream,
    /// An expression of type `&[Plan]`, if there are cases.
    pub(super) cases: Option<TokenStream>,
}

pub(super) fn site(options: &RetryOptions, signature: &Signature, work: &UserCode) -> SiteCode {
    let main = policy(options, signature, &code!(__RETRY_PLAN));
    let (mut definition, mut value) = (main.checks, call_site(options, signature, &main.plan, work));
    let mut is_constant = main.is_constant;
    definition.extend(time_check(
        options.attempt_timeout.as_ref(),
        signature,
        |time| code!(check_attempt_timeout(#time)),
    ));
    definition.extend(time_check(
        options.hedge.as_ref(),
        signature,
        |time| code!(check_hedge(#time, __retry::None)),
    ));
    let cases = (!options.cases.is_empty()).then(|| {
        let item =
            |index| Ident::new(&format!("__RETRY_PLAN_{index}"), Span::mixed_site()).into_token_stream();
        let each = |(index, case): (_, &Case)| policy(&case.options, signature, &item(index));
        let policies: Vec<_> = options.cases.iter().enumerate().map(each).collect();
        let (checks, plans) = (policies.iter().map(|it| &it.checks), policies.iter().map(|it| &it.plan));
        let are_constant = policies.iter().all(|policy| policy.is_constant);
        let (keyword, name) = if are_constant {
            (code!(const), code!(__RETRY_CASES))
        } else {
            (code!(let), code!(__retry_cases))
        };
        definition.extend(code!(#(#checks)* #keyword #name: &[__retry::Plan] = &[#(#plans),*];));
        value =
            (0..policies.len()).fold(value.clone(), |value, index| code!(#value.with_case(&#name[#index])));
        is_constant &= are_constant;
        name
    });
    let (site, reference) = if options.durable.is_some() {
        // The site is mutable, because a stored record replaces the policy by the one that it began with.
        (code!(let mut __retry_site = #value;), code!(&__retry_site))
    } else if is_constant {
        (code!(const __RETRY_SITE: &__retry::CallSite = &#value;), code!(__RETRY_SITE))
    } else {
        (code!(let __retry_site = #value;), code!(&__retry_site))
    };
    SiteCode { definition: code!(#definition #site), reference, cases }
}

struct PlanCode {
    checks: TokenStream,
    /// An expression of type `Plan`.
    plan: TokenStream,
    /// Whether a `const` item can hold it.
    is_constant: bool,
}

/// The policy of a function or of a case. If it has constants to check, it is the item `name`.
fn policy(options: &RetryOptions, signature: &Signature, name: &TokenStream) -> PlanCode {
    let (schedule, plan) = (&options.schedule, plan(&options.schedule));
    let is_generic = |constant: &TokenStream| needs_generics(constant, signature);
    let in_item = !schedule.settings.iter().filter_map(|setting| setting.constant.as_ref()).any(is_generic);
    // A `const` item is preferred, because `cargo check` evaluates it. But an item cannot name `Self` or a
    // generic, and an inline constant can.
    let (plan, checks) = match &options.policy {
        Some(policy) => (
            code!(@policy.span() => __retry::plan_of(__retry::PolicyOrReference::policy(&(#policy)))),
            code!(),
        ),
        None if !schedule.has_constants() => (plan, code!()),
        None if in_item => {
            let checks = checks(schedule, name);
            (name.clone(), code!(const #name: __retry::Plan = #plan; #(const _: () = #checks;)*))
        }
        None => {
            let checks = checks(schedule, &code!(plan));
            (code!(const { let plan = #plan; #(#checks)* plan }), code!())
        }
    };
    PlanCode { checks, plan, is_constant: in_item && options.policy.is_none() }
}

fn call_site(
    options: &RetryOptions,
    signature: &Signature,
    plan: &TokenStream,
    work: &UserCode,
) -> TokenStream {
    let name = options.name.as_ref().map_or_else(|| signature.ident.unraw().to_string(), syn::LitStr::value);
    let name =
        if work.is_block && options.name.is_none() { code!(::core::module_path!()) } else { code!(#name) };
    let job = options.durable.as_ref().and_then(|durable| durable.job.as_ref());
    let name = job.map_or(name, |job| code!(@job.span() => (#job).name()));
    let level = options.level.map(|level| Ident::new(level, Span::mixed_site()));
    let changes = [
        level.map(|level| code!(level: __retry::Level::#level)),
        // `until` repeats even the attempts that succeed.
        options.until.is_some().then(|| code!(repeats_requests: true)),
        (!requests::has_general_rule(options)).then(|| code!(names_errors: true)),
        requests::sends_key(&work.body).then(|| code!(has_key: true)),
        options.no_inner_retries.then(|| code!(inner_retries: false)),
        options.blocking.then(|| code!(blocking: true)),
    ];
    let is_idempotent = !options.not_idempotent;
    let idempotent = options.written(Key::Idempotent).map(|_| code!(.with_idempotent(#is_idempotent)));
    update(&code!(__retry::CallSite), changes, code!(__retry::CallSite::new(#name, #plan) #idempotent))
}

fn update(
    ty: &TokenStream,
    changes: impl IntoIterator<Item = Option<TokenStream>>,
    base: TokenStream,
) -> TokenStream {
    let changes: Vec<_> = changes.into_iter().flatten().collect();
    if changes.is_empty() { base } else { code!(#ty { #(#changes,)* ..#base }) }
}

pub(super) fn time_code(time: &TimeValue) -> TokenStream {
    match time {
        TimeValue::Literal(literal) => duration(*literal),
        TimeValue::Expression(expression) => expression.clone(),
    }
}

fn duration(duration: Duration) -> TokenStream {
    let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
    code!(__retry::duration(#seconds, #nanos))
}

fn plan(schedule: &Schedule) -> TokenStream {
    let plan = schedule.plan();
    let time = |field, literal| schedule.constant(field).cloned().unwrap_or_else(|| duration(literal));
    let curve = Ident::new(&format!("{:?}", plan.curve), Span::mixed_site());
    let (first, literal_attempts) = (time(Field::First, plan.first), plan.max_attempts);
    let max_attempts = match schedule.constant(Field::MaxAttempts) {
        Some(count) => code!(@count.span() => __retry::count(&(#count), (#count) as i128)),
        None => code!(#literal_attempts),
    };
    let jitter = plan.jitter.map(|jitter| match jitter {
        Jitter::Percent(percent) => code!(Percent(#percent)),
        named => ToTokens::into_token_stream(Ident::new(&format!("{named:?}"), Span::mixed_site())),
    });
    let some = |name: TokenStream, value: Option<TokenStream>| {
        value.map(|value| code!(#name: __retry::Some(#value)))
    };
    let changes = [
        some(
            code!(factor),
            schedule.constant(Field::Factor).cloned().or(plan.factor.map(|factor| code!(#factor))),
        ),
        some(code!(max_delay), plan.max_delay.map(|it| time(Field::MaxDelay, it))),
        some(code!(max_retry_after), plan.max_retry_after.map(|it| time(Field::MaxRetryAfter, it))),
        some(code!(deadline), plan.deadline.map(|it| time(Field::Deadline, it))),
        some(code!(reset_after), plan.reset_after.map(|it| time(Field::ResetAfter, it))),
        some(code!(jitter), jitter.map(|jitter| code!(__retry::Jitter::#jitter))),
        plan.foreground.then(|| code!(foreground: true)),
    ];
    update(
        &code!(__retry::Plan),
        changes,
        code!(__retry::Plan::new(__retry::Curve::#curve, #first, #max_attempts)),
    )
}

/// Writes the checks that the macro could not make itself. Each reports its error on the value that is wrong.
fn checks(schedule: &Schedule, plan: &TokenStream) -> Vec<TokenStream> {
    // What `unlimited` requires depends on other values, also where a preset has set it.
    let is_checked = |field: &Field| {
        schedule.setting(*field).is_some() || *field == Field::MaxAttempts && schedule.plan().is_unlimited()
    };
    let plan = match schedule.is_under_deadline {
        true => code!((__retry::Plan { deadline: __retry::Some(__retry::Duration::MAX), ..#plan })),
        false => plan.clone(),
    };
    let check = |field| {
        let fail = fail(&schedule.origin(field)?.blame, &code!(violation.message));
        let field = Ident::new(&format!("{field:?}"), Span::mixed_site());
        Some(code!(if let __retry::Some(violation) = #plan.violation(__retry::Field::#field) { #fail }))
    };
    Plan::CHECKED.into_iter().filter(is_checked).filter_map(check).collect()
}

fn fail(blame: &TokenStream, message: &TokenStream) -> TokenStream {
    code!(@blame.span() => __retry::panic!("{}", #message))
}

/// Writes a compile-time check of a timeout or a hedge. These may also be run-time values, so only a path in
/// capitals is checked.
fn time_check(
    time: Option<&TimeValue>,
    signature: &Signature,
    check: fn(&TokenStream) -> TokenStream,
) -> Option<TokenStream> {
    let TimeValue::Expression(time) = time? else { return None };
    let name = syn::parse2::<syn::Path>(time.clone()).ok()?.segments.last()?.ident.to_string();
    let (check, fail) = (check(time), fail(time, &code!(message)));
    let check = code!(if let __retry::Err(message) = __retry::#check { #fail });
    (!name.contains(char::is_lowercase)).then(|| {
        if needs_generics(time, signature) { code!(const { #check };) } else { code!(const _: () = #check;) }
    })
}

/// Whether `constant` names `Self` or a generic. The macro cannot see an `impl` block's generics, so it
/// assumes that the `T` of `T::LIMIT` is one.
fn needs_generics(constant: &TokenStream, signature: &Signature) -> bool {
    let is_declared = |word: &str| {
        signature.generics.params.iter().any(|parameter| match parameter {
            GenericParam::Type(it) => it.ident == word,
            GenericParam::Const(it) => it.ident == word,
            GenericParam::Lifetime(_) => false,
        })
    };
    let tokens = flatten(constant.clone());
    let has_short_owner = tokens.iter().enumerate().any(|(index, token)| {
        matches!(token, TokenTree::Ident(name) if name.to_string().len() == 1)
            && starts_with_colons(&tokens[index + 1..])
    });
    has_short_owner || words(constant.clone()).iter().any(|word| word == "Self" || is_declared(word))
}
