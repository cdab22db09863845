//! The variables that an attempt gets from outside, and what their written types say about them.

use std::collections::BTreeSet;

use proc_macro2::Ident;
use quote::ToTokens;
use syn::visit::Visit;
use syn::{
    Attribute, Expr, FnArg, Generics, Local, Pat, PatIdent, Receiver, ReceiverKind, Token, Type,
    WherePredicate,
};

use crate::locate::Work;
use crate::parse::Function;
use crate::tokens::words;
use crate::types::{bare, head, is_primitive, may_borrow, type_arguments};

/// How a value can be handed to one attempt after another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A shared reference or a primitive, which is copied.
    Copied,
    /// `&mut T`
    Unique,
    /// `Pin<&mut T>`
    Pinned,
    /// `Option<&mut T>`
    Optional,
    /// `Arc` or `Rc`, whose fields cannot be moved out.
    Counted,
    /// Anything else.
    Owned,
}

#[derive(Clone)]
pub(crate) struct Parameter {
    pub(crate) name: Ident,
    pub(super) mutability: Option<Token![mut]>,
    pub(super) cfgs: Vec<Attribute>,
    pub(super) allows: Vec<Attribute>,
    pub(super) kind: Kind,
    /// The name of its type, such as `Option`.
    pub(super) head: String,
    /// The names in its type and in that type's bounds.
    pub(super) words: BTreeSet<String>,
    /// Its type may not be `Sync`, for all that can be seen, and holds no `&mut` to write through.
    pub(super) is_opaque: bool,
    /// The text of the `let` that binds it, if the signature does not.
    pub(super) local: Option<String>,
    /// A `move` closure or block takes it.
    pub(super) captured: bool,
    /// The body takes it by value.
    pub(super) given_away: bool,
    /// The body takes a field of it by value.
    pub(super) field_given_away: bool,
}

impl Parameter {
    /// async-trait renames the receiver.
    pub(crate) fn is_receiver(&self) -> bool {
        self.name == "self" || self.name == "__self"
    }

    /// The name that options know it by.
    pub(crate) fn written_name(&self) -> String {
        if self.is_receiver() { "self".into() } else { self.name.to_string() }
    }

    pub(crate) fn is_never_cloned(&self) -> bool {
        self.is_receiver() || matches!(self.kind, Kind::Unique | Kind::Pinned | Kind::Optional)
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
        let named = |name| attributes.iter().filter(|it| it.path().is_ident(name)).cloned().collect();
        let kind = ty.map_or(Kind::Owned, kind_of);
        Self {
            name: name.clone(),
            mutability,
            cfgs: named("cfg"),
            allows: named("allow"),
            kind,
            head: ty.map(head).unwrap_or_default(),
            words: ty.filter(|_| kind == Kind::Owned).map(|ty| with_bounds(ty, generics)).unwrap_or_default(),
            is_opaque: kind == Kind::Owned && ty.is_some_and(is_opaque),
            local: None,
            captured: false,
            given_away: false,
            field_given_away: false,
        }
    }
}

fn kind_of(ty: &Type) -> Kind {
    let wraps_unique = || type_arguments(ty).first().is_some_and(|inner| kind_of(inner) == Kind::Unique);
    match (bare(ty), &*head(ty)) {
        (Type::Reference(reference), _) if reference.mutability.is_some() => Kind::Unique,
        (Type::Reference(_) | Type::Ptr(_) | Type::FnPtr(_), _) => Kind::Copied,
        (_, name) if is_primitive(name) => Kind::Copied,
        (_, "Pin") if wraps_unique() => Kind::Pinned,
        (_, "Option") if wraps_unique() => Kind::Optional,
        (_, "Arc" | "Rc") => Kind::Counted,
        _ => Kind::Owned,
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

/// The variables that a pattern binds. A name with a capital is taken for a variant or a constant.
pub(super) fn bindings(pattern: &Pat) -> Vec<&PatIdent> {
    struct Bindings<'a>(Vec<&'a PatIdent>);

    impl<'a> Visit<'a> for Bindings<'a> {
        fn visit_pat_ident(&mut self, binding: &'a PatIdent) {
            if !binding.ident.to_string().starts_with(char::is_uppercase) {
                self.0.push(binding);
            }
            syn::visit::visit_pat_ident(self, binding);
        }

        fn visit_expr(&mut self, _: &'a Expr) {}
    }

    let mut found = Bindings(Vec::new());
    found.visit_pat(pattern);
    found.0
}

fn from_pattern(
    pattern: &Pat,
    ty: Option<&Type>,
    attributes: &[Attribute],
    generics: &Generics,
) -> Vec<Parameter> {
    match (pattern, ty.map(bare)) {
        (Pat::Type(typed), _) => from_pattern(&typed.pat, Some(&typed.ty), attributes, generics),
        (Pat::Ident(it), _) if it.by_ref.is_none() => {
            vec![Parameter::new(&it.ident, it.mutability, attributes, ty, generics)]
        }
        (Pat::Tuple(patterns), Some(Type::Tuple(types))) if patterns.elems.len() == types.elems.len() => {
            let pairs = patterns.elems.iter().zip(&types.elems);
            pairs.flat_map(|(pattern, ty)| from_pattern(pattern, Some(ty), attributes, generics)).collect()
        }
        (_, whole) => {
            // Destructuring a reference binds references of the same sort.
            let ty =
                whole.filter(|ty| matches!(ty, Type::Reference(_)) && !matches!(pattern, Pat::Reference(_)));
            let parameter = |it: &PatIdent| match (
                it.by_ref,
                Parameter::new(&it.ident, it.mutability, attributes, ty, generics),
            ) {
                (None, parameter) => parameter,
                (Some(_), parameter) => Parameter {
                    kind: if it.mutability.is_some() { Kind::Unique } else { Kind::Copied },
                    mutability: None,
                    ..parameter
                },
            };
            bindings(pattern).into_iter().map(parameter).collect()
        }
    }
}

fn from_receiver(receiver: &Receiver, generics: &Generics) -> Parameter {
    let name = Ident::new("self", receiver.self_token.span);
    let typed = |ty| Parameter::new(&name, receiver.mutability, &receiver.attrs, ty, generics);
    match &receiver.kind {
        ReceiverKind::Reference(.., Some(_)) => Parameter { kind: Kind::Unique, ..typed(None) },
        ReceiverKind::Reference(..) => Parameter { kind: Kind::Copied, ..typed(None) },
        ReceiverKind::Typed(_, ty) => typed(Some(ty)),
        _ => typed(None),
    }
}

fn add_local(parameters: &mut Vec<Parameter>, local: &Local, generics: &Generics) {
    for mut added in from_pattern(&local.pat, None, &local.attrs, generics) {
        let value =
            local.init.as_ref().map(|init| &*init.expr).filter(|_| matches!(local.pat, Pat::Ident(_)));
        let same_cfgs = |other: &Parameter, cfgs: &[Attribute]| {
            let (theirs, ours) = (&other.cfgs, cfgs);
            quote::quote!(#(#theirs)*).to_string() == quote::quote!(#(#ours)*).to_string()
        };
        match value {
            Some(Expr::Reference(borrow)) => {
                added.kind = if borrow.mutability.is_some() { Kind::Unique } else { Kind::Copied }
            }
            Some(Expr::Path(path)) => {
                let source = parameters
                    .iter()
                    .position(|it| path.path.is_ident(&it.name) && same_cfgs(it, &added.cfgs));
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
        parameters.retain(|earlier| earlier.name != added.name || !same_cfgs(earlier, &added.cfgs));
        parameters.push(Parameter { local: Some(local.to_token_stream().to_string()), ..added });
    }
}

pub(crate) fn parameters(function: &Function, work: &Work) -> Vec<Parameter> {
    let generics = &function.signature.generics;
    let mut parameters = Vec::new();
    for input in &function.signature.inputs {
        match input {
            FnArg::Receiver(receiver) => parameters.push(from_receiver(receiver, generics)),
            FnArg::Typed(typed) => {
                parameters.extend(from_pattern(&typed.pat, Some(&typed.ty), &typed.attrs, generics))
            }
        }
    }
    work.locals.iter().for_each(|local| add_local(&mut parameters, local, generics));
    parameters
}
