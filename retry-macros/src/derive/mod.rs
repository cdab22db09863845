//! `#[derive(Transient)]`.

mod causes;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Attribute, Data, DeriveInput, Field, Fields, Generics, Member, Meta, Path, Type};

use crate::errors::{Errors, refuse};
use crate::tokens::words;

/// What `#[transient…]` says of a variant or a struct.
#[derive(Clone, Copy, Default, PartialEq)]
enum Mark {
    #[default]
    Permanent,
    Transient,
    NoEffect,
    Forward,
}

#[derive(Default)]
struct Marks {
    mark: Mark,
    runtime: Option<Path>,
}

/// One variant, or the struct.
struct DerivedVariant<'a> {
    path: TokenStream,
    mark: Mark,
    fields: &'a Fields,
    /// It has `#[error(transparent)]`, or its source is marked or named as one.
    source_is_error: bool,
    /// The field that may hold another error.
    source: Option<(Member, &'a Type)>,
    hint: Option<(Member, &'a Type)>,
}

impl<'a> DerivedVariant<'a> {
    /// Returns the field that answers for this variant, if it has `#[transient(forward)]`.
    fn forward(&self) -> Option<&(Member, &'a Type)> {
        self.source.as_ref().filter(|_| self.mark == Mark::Forward)
    }
}

pub(crate) fn transient(item: TokenStream) -> TokenStream {
    let input: DeriveInput = match syn::parse2(item) {
        Ok(input) => input,
        Err(error) => return error.into_compile_error(),
    };
    let mut errors = Errors::default();
    let top = errors.ok(marks(&input.attrs)).unwrap_or_default();
    let variants: Vec<_> = match &input.data {
        Data::Struct(data) => vec![derived_variant(code!(Self), &input.attrs, &data.fields, top.mark)],
        Data::Enum(data) => {
            if top.mark != Mark::Permanent {
                errors.on(
                    find(&input.attrs, "transient"),
                    "an enum is not transient as a whole; put `#[transient]` on each variant that is",
                );
            }
            let variants = data.variants.iter().map(|variant| {
                let name = &variant.ident;
                match marks(&variant.attrs)? {
                    Marks { runtime: Some(path), .. } => {
                        refuse(path, "`crate` goes on the enum, not on a variant")
                    }
                    Marks { mark, .. } => {
                        derived_variant(code!(Self::#name), &variant.attrs, &variant.fields, mark)
                    }
                }
            });
            variants.collect()
        }
        Data::Union(data) => {
            vec![refuse(data.union_token, "`Transient` cannot be derived for a union; implement it by hand")]
        }
    };
    let variants: Vec<_> = variants.into_iter().filter_map(|variant| errors.ok(variant)).collect();
    // After an error the impl is still emitted, so that code which uses it gets no second error.
    let implementation = implement(&input, top.runtime, &variants);
    quote!(#errors #implementation)
}

fn find<'a>(attributes: &'a [Attribute], name: &str) -> Option<&'a Attribute> {
    attributes.iter().find(|attribute| attribute.path().is_ident(name))
}

fn marks(attributes: &[Attribute]) -> syn::Result<Marks> {
    let mut marks = Marks::default();
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("transient")) {
        let mut set = |mark| match std::mem::replace(&mut marks.mark, mark) {
            Mark::Permanent => Ok(()),
            _ => refuse(
                attribute,
                "this is marked twice; keep one of `transient`, `transient(no_effect)` and `transient(forward)`",
            ),
        };
        match &attribute.meta {
            Meta::List(list) if !list.tokens.is_empty() => {
                list.parse_nested_meta(|option| match &*option.path.to_token_stream().to_string() {
                    "forward" => set(Mark::Forward),
                    "no_effect" => set(Mark::NoEffect),
                    "crate" => option.value()?.parse().map(|path| marks.runtime = Some(path)),
                    other => Err(option.error(
                        retry_runtime_policy::unknown_option(other, &["forward", "no_effect", "crate"])
                            .message,
                    )),
                })?
            }
            Meta::NameValue(pair) => {
                return refuse(pair, "write `#[transient]` alone, and leave it off what is permanent");
            }
            _ => set(Mark::Transient)?,
        }
    }
    Ok(marks)
}

fn derived_variant<'a>(
    path: TokenStream,
    attributes: &[Attribute],
    fields: &'a Fields,
    mark: Mark,
) -> syn::Result<DerivedVariant<'a>> {
    let those = |test: &dyn Fn(&Field) -> bool| -> Vec<_> {
        fields
            .members()
            .zip(fields)
            .filter(|(_, field)| test(field))
            .map(|(member, field)| (member, &field.ty))
            .collect()
    };
    if let Some(misplaced) = find(attributes, "retry_after") {
        return refuse(misplaced, "`#[retry_after]` goes on the field that holds the duration");
    }
    if let Some(misplaced) = fields.iter().find_map(|field| find(&field.attrs, "transient")) {
        return refuse(
            misplaced,
            "`#[transient]` goes on the variant or struct; write `#[transient(forward)]` there to ask this field",
        );
    }
    let mut hints = those(&|field| find(&field.attrs, "retry_after").is_some());
    if let [_, (_, second), ..] = hints[..] {
        return refuse(second, "only one field can be `#[retry_after]`; remove the mark from the others");
    }
    let is_source = |field: &Field| {
        ["source", "from"].iter().any(|name| find(&field.attrs, name).is_some())
            || field.ident.as_ref().is_some_and(|name| name == "source")
    };
    let source = those(&|field| fields.len() == 1 || is_source(field)).into_iter().next();
    if mark == Mark::Forward && source.is_none() {
        return refuse(
            find(attributes, "transient"),
            "`forward` needs a field to ask: the only one, or one that is named `source` or marked `#[source]` or `#[from]`",
        );
    }
    let is_transparent = find(attributes, "error")
        .is_some_and(|it| it.parse_args::<syn::Ident>().is_ok_and(|it| it == "transparent"));
    let source_is_error = is_transparent || fields.iter().any(is_source);
    Ok(DerivedVariant { path, mark, fields, source_is_error, source, hint: hints.pop() })
}

/// Whether `ty` names one of the type parameters in `generics`.
fn is_generic(ty: &Type, generics: &Generics) -> bool {
    let words = words(ty.to_token_stream());
    generics.type_params().any(|generic| words.contains(&generic.ident.to_string()))
}

fn implement(input: &DeriveInput, runtime: Option<Path>, variants: &[DerivedVariant<'_>]) -> TokenStream {
    let runtime = runtime.map_or_else(|| code!(::retry_runtime), ToTokens::into_token_stream);
    let mut generics = input.generics.clone();
    for (_, ty) in
        variants.iter().filter_map(DerivedVariant::forward).filter(|(_, ty)| is_generic(ty, &input.generics))
    {
        generics.make_where_clause().predicates.push(syn::parse_quote!(#ty: __retry::Transient));
    }
    let causes::Arms { links, contexts } = causes::arms(variants, &mut generics);
    // This writes the arms of one method. `own` answers for a variant that does not forward.
    let arms = |method: TokenStream, own: &dyn Fn(Mark) -> Option<TokenStream>| -> TokenStream {
        let arm = |variant @ DerivedVariant { path, mark, .. }: &DerivedVariant<'_>| match variant.forward() {
            Some((member, ty)) => Some(
                code!(@ty.span() => #path { #member: __retry_field, .. } => <#ty as __retry::Transient>::#method(__retry_field),),
            ),
            None => own(*mark).map(|answer| code!(#path { .. } => #answer,)),
        };
        variants.iter().filter_map(arm).collect()
    };
    let transient = arms(code!(is_transient), &|mark| (mark != Mark::Permanent).then(|| code!(true)));
    // A `TimedOut` or a `Refused` can get into any variant that converts from `io::Error`, without the user
    // putting it there. So `no_effect` must check for those.
    let unless_in_doubt = || code!(!__retry::Transient::__retry_cause(self).has_doubt());
    let no_effect = arms(code!(had_no_effect), &|mark| (mark == Mark::NoEffect).then(unless_in_doubt));
    let forwarded_hints = arms(code!(retry_after), &|_| None);
    let statuses = arms(code!(__retry_status), &|_| None);
    let hints = variants.iter().filter_map(|variant| {
        let (path, (member, ty)) = (&variant.path, variant.hint.as_ref()?);
        Some(code!(@ty.span() => #path { #member: __retry_field, .. } => <#ty as __retry::DurationOrOption>::hint(__retry_field),))
    });
    let with_own_hint =
        variants.iter().filter(|variant| variant.hint.is_some() || variant.forward().is_some());
    let with_own_hint = with_own_hint.map(|DerivedVariant { path, .. }| code!(#path { .. }));
    let (name, (parameters, arguments, bounds)) = (&input.ident, generics.split_for_impl());
    let listed = input.generics.params.is_empty().then(|| code!(__retry::list_derived!(#name);));
    code! {
        const _: () = {
            use #runtime::__private::{self as __retry, rungs::*};

            #[allow(deprecated)]
            const _: () = { #listed };

            #[automatically_derived]
            #[allow(deprecated)]
            impl #parameters __retry::Transient for #name #arguments #bounds {
                fn is_transient(&self) -> bool {
                    match self { #transient _ => false }
                }

                fn retry_after(&self) -> __retry::Hint {
                    let own: __retry::Hint = match self { #(#hints)* _ => __retry::None };
                    own.or_else(|| match self { #forwarded_hints _ => __retry::Transient::__retry_cause(self).hint() })
                }

                fn had_no_effect(&self) -> bool {
                    match self { #no_effect _ => false }
                }

                fn __retry_status(&self) -> __retry::HttpStatus {
                    match self { #statuses _ => __retry::None }
                }

                fn __retry_cause(&self) -> __retry::Link<'_> {
                    match self { #links _ => __retry::Link::NONE }
                }

                fn __retry_has_hint_of_cause(&self) -> bool {
                    match self { #(#with_own_hint => false,)* _ => true }
                }

                fn __retry_text(&self) -> __retry::ErrorText<'_> {
                    __retry::type_tag(self).text()(self)
                }
            }

            #[automatically_derived]
            #[allow(deprecated)]
            impl #parameters __retry::SeeThrough for #name #arguments #bounds {
                fn __retry_context<__RetryWanted: __retry::ContextValue>(&self) -> __retry::Option<&__RetryWanted> {
                    match self { #contexts _ => __retry::None }
                }
            }
        };
    }
}
