#![doc = retry_macros::manual_page!(README)]

macro_rules! pages {
    ($($page:ident)*) => {$(
        #[doc = retry_macros::manual_page!($page)]
        pub mod $page {}
    )*};
}

pages! {
    tutorial reference recipes policies errors other_clients functions failures sharing events
    testing middleware data_layer durable jobs retryctl platforms migrating performance
}
