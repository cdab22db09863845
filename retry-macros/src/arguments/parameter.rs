//! The variables that an attempt gets from outside, and what their written types say about them.

use std::collections::BTreeSet;

use proc_macro2::Ident;
use quote::ToTokens;
use syn::{
    Attribute, Expr, FnArg, Generics, Local, Pat, PatIdent, Receiver, ReceiverKind, Token, Type,
    WherePredicate,
};

use super::into::Conversion;
use super::patterns::{bindings, is_variable};
use crate::locate::UserCode;
use crate::parse::Function;
use crate::tokens::words;
use crate::types::{bare, head, is_primitive, may_borrow, type_arguments};

/// How a value can be handed to one attempt after another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ParameterKind {
    /// A shared reference or a primitive, which is copied.
    Copied,
    /// The type is `&mut T`.
    Unique,
    /// The type is `Pin<&mut T>`.
    Pinned,
    /// The type is `Option<&mut T>`.
    Optional,
    /// `Arc` or `Rc`, whose fields cannot be moved out.
    Counted,
    /// What `ref mut` binds in an argument that the function owns.
    Interior,
    /// Anything else.
    Owned,
}

#[derive(Clone)]
pub(crate) struct Parameter {
    pub(crate) name: Ident,
    pub(super) mutability: Option<Token![mut]>,
    /// The parameter's own attributes, and those of the patterns around it.
    pub(super) attributes: Vec<Attribute>,
    pub(super) kind: ParameterKind,
    /// The name of its type, such as `Option`. It is empty if the type is not a path, or is not written.
    pub(super) head: String,
    /// The names in its type and in that type's bounds.
    pub(super) words: BTreeSet<String>,
    /// The macro cannot tell whether its type is `Sync`, and the type holds no `&mut` to write through.
    pub(super) is_opaque: bool,
    /// Its type is a reference, or has a lifetime.
    pub(super) may_borrow: bool,
    /// This is present if all that is known of its type is that it converts into another.
    pub(super) conversion: Option<Conversion>,
    /// The [`identity`] of the `let` that binds it, if the signature does not.
    pub(super) local: Option<String>,
}

impl Parameter {
    /// Whether this is `self`, which async-trait renames to `__self`.
    pub(crate) fn is_receiver(&self) -> bool {
        self.name == "self" || self.name == "__self"
    }

    /// The name that options know it by.
    pub(crate) fn written_name(&self) -> String {
        if self.is_receiver() { "self".into() } else { self.name.to_string() }
    }

    pub(crate) fn is_never_cloned(&self) -> bool {
        self.is_receiver()
            || matches!(self.kind, ParameterKind::Unique | ParameterKind::Pinned | ParameterKind::Optional)
    }

    /// Whether two attempts at once would both have to borrow it mutably.
    pub(crate) fn is_unique(&self) -> bool {
        matches!(self.kind, ParameterKind::Unique | ParameterKind::Pinned | ParameterKind::Optional)
            || self.is_receiver() && self.mutability.is_some()
    }

    pub(super) fn is_conditional(&self) -> bool {
        !self.conditions().is_empty()
    }

    fn conditions(&self) -> String {
        let cfgs = self.attributes.iter().map(ToTokens::to_token_stream);
        cfgs.filter(|it| words(it.clone()).contains("cfg")).map(|it| it.to_string()).collect()
    }

    pub(super) fn mentions(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.words.contains(*name))
    }

    /// Whether its type says that it is `Send` while a shared reference to it is not.
    pub(super) fn looks_not_sync(&self) -> bool {
        self.mentions(&["Cell", "RefCell", "OnceCell", "Receiver", "BoxFuture", "BoxStream"])
            || self.mentions(&["Send"]) && !self.mentions(&["Sync"])
    }

    fn new(
        name: &Ident,
        mutability: Option<Token![mut]>,
        attributes: &[Attribute],
        ty: Option<&Type>,
        generics: &Generics,
    ) -> Self {
        let kind = ty.map_or(ParameterKind::Owned, kind_of);
        Self {
            name: name.clone(),
            mutability,
            attributes: attributes.to_vec(),
            kind,
            head: ty.map(head).unwrap_or_default(),
            words: ty.map(|ty| with_bounds(ty, generics)).unwrap_or_default(),
            is_opaque: kind == ParameterKind::Owned && ty.is_some_and(is_opaque),
            may_borrow: ty.is_some_and(|ty| !matches!(bare(ty), Type::ImplTrait(_)) && may_borrow(ty)),
            conversion: None,
            local: None,
        }
    }
}

fn kind_of(ty: &Type) -> ParameterKind {
    let wraps_unique =
        || type_arguments(ty).first().is_some_and(|inner| kind_of(inner) == ParameterKind::Unique);
    match (bare(ty), &*head(ty)) {
        (Type::Reference(reference), _) if reference.mutability.is_some() => ParameterKind::Unique,
        (Type::Reference(_) | Type::Ptr(_) | Type::FnPtr(_), _) => ParameterKind::Copied,
        (_, name) if is_primitive(name) => ParameterKind::Copied,
        (_, "Pin") if wraps_unique() => ParameterKind::Pinned,
        (_, "Option") if wraps_unique() => ParameterKind::Optional,
        (_, "Arc" | "Rc") => ParameterKind::Counted,
        _ => ParameterKind::Owned,
    }
}

fn is_opaque(ty: &Type) -> bool {
    const SYNC: [&str; 8] = ["String", "Vec", "Option", "PathBuf", "Duration", "Bytes", "Uuid", "Url"];
    let words = words(ty.to_token_stream());
    let is_sync =
        words.contains("Sync") || words.iter().all(|word| SYNC.contains(&&**word) || is_primitive(word));
    !is_sync && (matches!(bare(ty), Type::ImplTrait(_)) || !may_borrow(ty))
}

fn with_bounds(ty: &Type, generics: &Generics) -> BTreeSet<String> {
    let mut found = words(ty.to_token_stream());
    let inline = generics.type_params().map(|it| (it.ident.to_string(), &it.bounds));
    let clauses =
        generics.where_clause.iter().flat_map(|clause| &clause.predicates).filter_map(|predicate| {
            match predicate {
                WherePredicate::Type(it) => Some((head(&it.bounded_ty), &it.bounds)),
                _ => None,
            }
        });
    let bounds: Vec<_> = inline.chain(clauses).filter(|(name, _)| found.contains(name)).collect();
    found.extend(bounds.into_iter().flat_map(|(_, bounds)| words(bounds.to_token_stream())));
    found
}

/// What a pattern is matched against.
#[derive(Clone, Copy)]
enum Subject<'a> {
    /// A value of this type.
    Typed(&'a Type),
    /// A part of a value of this type.
    PartOf(&'a Type),
    /// What a `&` pattern has opened.
    Borrowed,
    Unknown,
}

fn from_pattern(
    pattern: &Pat,
    subject: Subject<'_>,
    attributes: &[Attribute],
    generics: &Generics,
) -> Vec<Parameter> {
    let ty = if let Subject::Typed(ty) = subject { Some(bare(ty)) } else { None };
    let is_reference = matches!(ty, Some(Type::Reference(_)));
    let part = match subject {
        // Destructuring a reference binds references of the same sort.
        Subject::Typed(ty) if !is_reference => Subject::PartOf(ty),
        same => same,
    };
    let inside = |pattern, subject| from_pattern(pattern, subject, attributes, generics);
    match (pattern, ty) {
        (Pat::Ident(it), _) if is_variable(it) || ty.is_some() => {
            let mut parameter = Parameter::new(&it.ident, it.mutability, attributes, ty, generics);
            if it.by_ref.is_some() {
                parameter.kind = match parameter.mutability.take() {
                    None => ParameterKind::Copied,
                    Some(_) if is_reference || matches!(subject, Subject::Borrowed) => ParameterKind::Unique,
                    Some(_) => ParameterKind::Interior,
                };
            } else if let Subject::PartOf(whole) = subject {
                parameter.is_opaque = is_opaque(whole);
            }
            let rest = it.subpat.iter().flat_map(|(_, pattern)| inside(pattern, subject));
            [parameter].into_iter().chain(rest).collect()
        }
        (Pat::Type(typed), _) => inside(&typed.pat, Subject::Typed(&typed.ty)),
        (Pat::Paren(paren), _) => inside(&paren.pat, subject),
        (Pat::Or(or), _) => or.cases.iter().take(1).flat_map(|case| inside(case, subject)).collect(),
        (Pat::Reference(reference), _) => inside(&reference.pat, Subject::Borrowed),
        (Pat::Tuple(tuple), Some(Type::Tuple(types))) if tuple.elems.len() == types.elems.len() => {
            tuple.elems.iter().zip(&types.elems).flat_map(|(it, ty)| inside(it, Subject::Typed(ty))).collect()
        }
        (
            Pat::Tuple(syn::PatTuple { elems, .. })
            | Pat::TupleStruct(syn::PatTupleStruct { elems, .. })
            | Pat::Slice(syn::PatSlice { elems, .. }),
            _,
        ) => elems.iter().flat_map(|it| inside(it, part)).collect(),
        (Pat::Struct(it), _) => {
            let fields = it.fields.iter();
            fields
                .flat_map(|it| from_pattern(&it.pat, part, &[attributes, &it.attrs].concat(), generics))
                .collect()
        }
        _ => Vec::new(),
    }
}

fn from_receiver(receiver: &Receiver, generics: &Generics) -> Parameter {
    let name = Ident::new("self", receiver.self_token.span);
    let typed = |ty| Parameter::new(&name, receiver.mutability, &receiver.attrs, ty, generics);
    match &receiver.kind {
        ReceiverKind::Reference(.., Some(_)) => Parameter { kind: ParameterKind::Unique, ..typed(None) },
        ReceiverKind::Reference(..) => Parameter { kind: ParameterKind::Copied, ..typed(None) },
        ReceiverKind::Typed(_, ty) => typed(Some(ty)),
        _ => Parameter { head: "Self".into(), ..typed(None) },
    }
}

/// Returns a key that tells one `let` from the others, even after a `mut` has been added to it.
pub(super) fn identity(local: &Local) -> String {
    let names: Vec<_> = bindings(&local.pat).iter().map(|binding| &binding.ident).collect();
    let value = local.init.as_ref().map(|init| &init.expr);
    quote::quote!(#(#names)* = #value).to_string()
}

fn add_local(parameters: &mut Vec<Parameter>, local: &Local, generics: &Generics) {
    for mut added in from_pattern(&local.pat, Subject::Unknown, &local.attrs, generics) {
        let value =
            local.init.as_ref().map(|init| &*init.expr).filter(|_| matches!(local.pat, Pat::Ident(_)));
        match value {
            Some(Expr::Reference(borrow)) => {
                added.kind =
                    if borrow.mutability.is_some() { ParameterKind::Unique } else { ParameterKind::Copied }
            }
            Some(Expr::Path(path)) => {
                let source = parameters
                    .iter()
                    .position(|it| path.path.is_ident(&it.name) && it.conditions() == added.conditions());
                if let Some(source) = source {
                    added = Parameter {
                        name: added.name,
                        mutability: added.mutability,
                        ..parameters.remove(source)
                    };
                }
            }
            _ => {}
        }
        parameters.retain(|earlier| earlier.name != added.name || earlier.conditions() != added.conditions());
        parameters.push(Parameter { local: Some(identity(local)), ..added });
    }
}

pub(crate) fn parameters(function: &Function, work: &UserCode) -> Vec<Parameter> {
    let generics = &function.signature.generics;
    let mut parameters = Vec::new();
    for input in &function.signature.inputs {
        match input {
            FnArg::Receiver(receiver) => parameters.push(from_receiver(receiver, generics)),
            FnArg::Typed(typed) => {
                let mut bound = from_pattern(&typed.pat, Subject::Typed(&typed.ty), &typed.attrs, generics);
                if let (Pat::Ident(PatIdent { by_ref: None, .. }), [whole]) = (&*typed.pat, &mut bound[..]) {
                    whole.conversion = Conversion::of(&whole.name, &typed.ty, function, work);
                }
                parameters.extend(bound);
            }
        }
    }
    work.locals.iter().for_each(|local| add_local(&mut parameters, local, generics));
    parameters
}
