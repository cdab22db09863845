//! Asks which traits a type has, by the technique that is known as autoref specialization.
//!
//! Stable Rust cannot branch on a trait in generic code. Method lookup can where the types are concrete,
//! because it skips a method whose bounds do not hold. So each question is a *ladder* of methods with one
//! name, which are its *rungs*. Lookup tries the inherent method first, and then those of traits that take
//! `self`, `&self` and `&mut self`.

/// Declares one ladder: an inherent method, and then a trait for each lower rung.
macro_rules! ladder {
    (
        impl[$($generic:ident),*] $top:ty where [$($bounds:tt)*] {
            $(#[$attribute:meta])*
            fn $name:ident $([$($own:tt)*])? ($($inputs:tt)*) -> $output:ty $body:block
        }
        $($(#[$only:meta])* $rung:ident [$($parameter:ident),*] for $lower:ty where [$($needs:tt)*] {
            fn $same:ident $([$($its_own:tt)*])? ($($its_inputs:tt)*) -> $its_output:ty $its_body:block
        })*
    ) => {
        impl<$($generic),*> $top where $($bounds)* {
            $(#[$attribute])*
            #[allow(missing_docs, reason = "the ladder's comment covers its rungs")]
            #[inline(always)]
            pub fn $name $(<$($own)*>)? ($($inputs)*) -> $output $body
        }
        $(
            $(#[$only])*
            #[allow(missing_docs, reason = "the ladder's comment covers its rungs")]
            pub trait $rung<$($parameter),*>: Sized {
                fn $same $(<$($its_own)*>)? ($($its_inputs)*) -> $its_output;
            }

            $(#[$only])*
            impl<$($parameter),*> $rung<$($parameter),*> for $lower where $($needs)* {
                #[inline(always)]
                fn $same $(<$($its_own)*>)? ($($its_inputs)*) -> $its_output $its_body
            }
        )*
    };
}
