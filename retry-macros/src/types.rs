//! What can be read off a type as it is written.

use quote::ToTokens;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{
    AssocType, GenericArgument, Lifetime, PathArguments, PathSegment, Type, TypeImplTrait, TypeParamBound,
    TypeReference,
};

/// The type inside any parentheses or `macro_rules!` fragment.
pub(crate) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        other => other,
    }
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    if let Type::Path(path) = bare(ty) { path.path.segments.last() } else { None }
}

/// The name of a path type, such as `Option`. It is empty for other types.
pub(crate) fn head(ty: &Type) -> String {
    last_segment(ty).map(|segment| segment.ident.to_string()).unwrap_or_default()
}

fn generic_arguments(ty: &Type) -> Vec<&GenericArgument> {
    match last_segment(ty).map(|segment| &segment.arguments) {
        Some(PathArguments::AngleBracketed(arguments)) => arguments.args.iter().collect(),
        _ => Vec::new(),
    }
}

pub(crate) fn type_arguments(ty: &Type) -> Vec<&Type> {
    let arguments = generic_arguments(ty).into_iter();
    arguments.filter_map(|it| if let GenericArgument::Type(ty) = it { Some(ty) } else { None }).collect()
}

pub(crate) fn is_primitive(name: &str) -> bool {
    let sized = |bits| matches!(bits, "8" | "16" | "32" | "64" | "128" | "size");
    matches!(name, "bool" | "char") || name.strip_prefix(['u', 'i', 'f']).is_some_and(sized)
}

/// The `E` of `Result<T, E>`, unless an alias hides it.
pub(crate) fn error_of(output: &Type) -> Option<&Type> {
    type_arguments(output).get(1).copied()
}

/// Whether the error of `output` may not be `'static`, in which case it cannot be downcast.
pub(crate) fn error_may_borrow(output: &Type) -> bool {
    match error_of(output) {
        Some(error) => may_borrow(error) || !generic_arguments(error).is_empty(),
        None => {
            generic_arguments(output).iter().any(|argument| matches!(argument, GenericArgument::Lifetime(_)))
        }
    }
}

/// Whether a value of this type may hold a borrow of an argument.
pub(crate) fn may_borrow(ty: &Type) -> bool {
    struct Borrows(bool);

    impl Visit<'_> for Borrows {
        fn visit_lifetime(&mut self, lifetime: &Lifetime) {
            self.0 |= lifetime.ident != "static";
        }

        fn visit_type_reference(&mut self, reference: &TypeReference) {
            self.0 |= reference.lifetime.is_none();
            syn::visit::visit_type_reference(self, reference);
        }

        fn visit_type_impl_trait(&mut self, opaque: &TypeImplTrait) {
            let says_what_it_holds = |bound: &TypeParamBound| {
                matches!(bound, TypeParamBound::PreciseCapture(_) | TypeParamBound::Lifetime(_))
            };
            self.0 |= !opaque.bounds.iter().any(says_what_it_holds);
            syn::visit::visit_type_impl_trait(self, opaque);
        }
    }

    let mut borrows = Borrows(false);
    borrows.visit_type(ty);
    borrows.0
}

/// What awaiting a value of this type gives.
pub(crate) fn output_of(future: &Type) -> Type {
    struct FindOutput<'a>(Option<&'a Type>);

    impl<'a> Visit<'a> for FindOutput<'a> {
        fn visit_assoc_type(&mut self, binding: &'a AssocType) {
            self.0 = self.0.or((binding.ident == "Output").then_some(&binding.ty));
        }
    }

    let mut output = FindOutput(None);
    output.visit_type(future);
    output.0.cloned().unwrap_or_else(|| Type::Verbatim(code!(<#future as __retry::IntoFuture>::Output)))
}

/// The type as an expression may name it: `impl Trait` is left to inference.
pub(crate) fn nameable(ty: &Type) -> proc_macro2::TokenStream {
    struct Erase;

    impl VisitMut for Erase {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                Type::ImplTrait(opaque) => *ty = Type::Verbatim(code!(@opaque.impl_token.span => _)),
                _ => syn::visit_mut::visit_type_mut(self, ty),
            }
        }
    }

    let mut ty = ty.clone();
    Erase.visit_type_mut(&mut ty);
    ty.into_token_stream()
}
